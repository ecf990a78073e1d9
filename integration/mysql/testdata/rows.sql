USE app;
DELETE FROM t; DELETE FROM log; DELETE FROM child; DELETE FROM tiny; DELETE FROM blobs; DELETE FROM plain;
DELETE FROM audited; DELETE FROM counted; DELETE FROM stamped;
INSERT INTO t VALUES (1, 'one', 10), (2, 'two', 20), (3, 'drei ü', 30), (4, 'four', 40), (5, NULL, 50);
DROP TABLE IF EXISTS x, x2;
DROP VIEW IF EXISTS xv;
DROP DATABASE IF EXISTS app_x;
