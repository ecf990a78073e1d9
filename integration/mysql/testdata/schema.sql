-- What the differential cases work on. rows.sql fills it, and undoes what a case has changed.
CREATE DATABASE app_other CHARACTER SET latin1;
CREATE TABLE app_other.t (other VARCHAR(9), id INT PRIMARY KEY);
INSERT INTO app_other.t VALUES ('p', 1), ('q', 2), ('r', 3), ('s', 4), ('t', 5), ('u', 6), ('v', 7);
CREATE DATABASE `app_ü ``'"\`;
CREATE DATABASE private;
CREATE TABLE private.t (secret INT);

CREATE USER reader IDENTIFIED BY 'reader';
-- This account can write to tables whose triggers and views it may not read.
CREATE USER writer IDENTIFIED BY 'writer';
GRANT SELECT, INSERT, UPDATE, DELETE ON app.* TO writer;
CREATE ROLE auditor;
GRANT SELECT ON private.* TO auditor;
GRANT auditor TO app;
GRANT RELOAD ON *.* TO app;

USE app;
CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(20), n INT NOT NULL DEFAULT 0) CHARACTER SET utf8mb4;
GRANT SELECT ON t TO reader;
CREATE TABLE log (id INT AUTO_INCREMENT PRIMARY KEY, note VARCHAR(40));
CREATE TABLE child (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES app_other.t (id));
CREATE TABLE tiny (c CHAR(2), n TINYINT);
CREATE TABLE blobs (body LONGBLOB);
CREATE TABLE plain (n INT) ENGINE=MyISAM;
-- A temporary table of this name hides it, which bystanders would see.
CREATE TABLE tmp (kind VARCHAR(20));
INSERT INTO tmp VALUES ('permanent');
CREATE TABLE types (
  a TINYINT(1), b BIGINT UNSIGNED, c DECIMAL(20,5), d FLOAT, e DOUBLE, f BIT(9), g DATE, h TIME(3), i DATETIME(6),
  j TIMESTAMP NULL, k YEAR, l ENUM('x','y'), m SET('x','y'), n JSON, o VARBINARY(9), p TEXT, q POINT, r INT(5) ZEROFILL);
INSERT INTO types VALUES (-1, 18446744073709551615, -1.5, 1.25, 1e300, b'100000001', '2020-02-29', '-800:00:00.5',
  '2020-02-29 01:02:03.000004', FROM_UNIXTIME(1600000000), 2020, 'y', 'x,y', '{"a": [1]}', x'00fbfeff', '', POINT(1, 2), 7);
INSERT INTO types VALUES ();

CREATE FUNCTION f_double(x INT) RETURNS INT DETERMINISTIC RETURN x * 2;
CREATE FUNCTION f_variable() RETURNS INT BEGIN SET @v = 'function'; RETURN 1; END;
CREATE FUNCTION f_lock() RETURNS INT RETURN GET_LOCK('l', 5);
CREATE FUNCTION f_zone() RETURNS INT BEGIN SET time_zone = '+05:00'; RETURN 1; END;
CREATE FUNCTION f_temporary() RETURNS INT BEGIN CREATE TEMPORARY TABLE tmp (kind TEXT); RETURN 1; END;
CREATE FUNCTION f_insert_id() RETURNS INT RETURN LAST_INSERT_ID();
CREATE FUNCTION f_found_rows() RETURNS INT RETURN FOUND_ROWS();
CREATE FUNCTION `status`() RETURNS INT RETURN f_variable();
CREATE FUNCTION `count`(x INT) RETURNS INT RETURN f_variable();
CREATE FUNCTION `concat`(x INT) RETURNS INT RETURN f_variable();
-- Each of these two is built into one of the servers.
CREATE FUNCTION `nvl`(x INT, y INT) RETURNS INT RETURN f_variable();
CREATE FUNCTION `is_uuid`(x INT) RETURNS INT RETURN f_variable();

CREATE PROCEDURE p_results() BEGIN SELECT id FROM t ORDER BY id; SELECT name, n FROM t WHERE 0; SELECT 'last'; END;
CREATE PROCEDURE p_out(x INT, OUT y INT, INOUT z INT) SET y = x + 1, z = z * 2;
CREATE PROCEDURE p_state() BEGIN
  SET @v = 'procedure', time_zone = '+06:00';
  CREATE TEMPORARY TABLE tmp (kind TEXT);
  DO GET_LOCK('l', 5);
  PREPARE s FROM 'SELECT 42';
END;
CREATE PROCEDURE p_begin() BEGIN START TRANSACTION; UPDATE t SET n = 99 WHERE id = 1; END;
CREATE PROCEDURE p_fail() BEGIN SELECT 1; SET @v = 'failed'; SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'no'; END;
CREATE PROCEDURE p_insert() INSERT INTO t (name) VALUES ('procedure');
CREATE PROCEDURE p_leftovers() SELECT LAST_INSERT_ID(), FOUND_ROWS();
CREATE PROCEDURE p_names() SET NAMES latin1;

CREATE TABLE audited (id INT PRIMARY KEY);
CREATE TRIGGER audited AFTER INSERT ON audited FOR EACH ROW INSERT INTO log (note) VALUES (CONCAT('audit ', NEW.id));
CREATE TABLE counted (id INT);
CREATE TRIGGER counted BEFORE INSERT ON counted FOR EACH ROW SET @count = IFNULL(@count, 0) + 1;
CREATE TABLE chained (id INT);
CREATE TRIGGER chained AFTER INSERT ON chained FOR EACH ROW INSERT INTO counted VALUES (NEW.id);
CREATE TABLE locking (id INT);
CREATE TRIGGER locking BEFORE INSERT ON locking FOR EACH ROW SET NEW.id = GET_LOCK('l', 5);
CREATE TABLE calling (id INT);
CREATE TRIGGER calling BEFORE INSERT ON calling FOR EACH ROW SET NEW.id = f_variable();
CREATE TABLE stamped (id INT);
CREATE TRIGGER stamped BEFORE INSERT ON stamped FOR EACH ROW SET NEW.id = LAST_INSERT_ID();
CREATE TABLE app_other.counted (id INT);
CREATE TRIGGER app_other.counted BEFORE INSERT ON app_other.counted FOR EACH ROW SET @count = 100;
CREATE TABLE `zähler` (id INT);
CREATE TRIGGER umlaut BEFORE INSERT ON `zähler` FOR EACH ROW SET @count = 200;

CREATE VIEW v_plain AS SELECT id, UPPER(name) AS name FROM t;
CREATE VIEW v_lock AS SELECT GET_LOCK('l', 5) AS got;
CREATE VIEW v_function AS SELECT f_variable() AS one;
CREATE VIEW v_nested AS SELECT one FROM v_function;
CREATE VIEW v_insert_id AS SELECT LAST_INSERT_ID() AS id;
CREATE VIEW v_counted AS SELECT id FROM counted;
CREATE VIEW app_other.v_plain AS SELECT app.f_variable() AS id;
