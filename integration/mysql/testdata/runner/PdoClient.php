<?php

namespace Runner;

use PDO;

class PdoClient extends Client
{
    public function __construct($o, $emulate)
    {
        $place = $o['socket'] ? "unix_socket=$o[socket]" : "host=$o[host];port=$o[port]";
        $this->db = new PDO("mysql:$place;dbname=$o[schema];charset=$o[charset]", $o['user'], $o['password'], [
            PDO::ATTR_EMULATE_PREPARES => $emulate,
            PDO::ATTR_PERSISTENT => $o['persistent'] ?? false,
            PDO::MYSQL_ATTR_FOUND_ROWS => $o['found_rows'] ?? false,
            PDO::MYSQL_ATTR_IGNORE_SPACE => $o['ignore_space'] ?? false,
            PDO::MYSQL_ATTR_COMPRESS => $o['compress'] ?? false,
            PDO::MYSQL_ATTR_LOCAL_INFILE => $o['local_infile'] ?? false,
            PDO::MYSQL_ATTR_MULTI_STATEMENTS => $o['multi'],
        ] + (isset($o['init']) ? [PDO::MYSQL_ATTR_INIT_COMMAND => $o['init']] : []));
    }

    public function query($sql, $params = null)
    {
        // A native prepare that fails with certain codes returns false, and throws nothing.
        $statement = $this->db->prepare($sql) ?: throw new \PDOException(implode(' ', $this->db->errorInfo()));
        return $this->run($statement, $params);
    }

    public function prepare($name, $sql)
    {
        $this->statements[$name] = $this->db->prepare($sql);
        return ['columns' => $this->statements[$name]->columnCount()];
    }

    public function execute($name, $params)
    {
        return $this->run($this->statements[$name], $params);
    }

    public function status()
    {
        return ['id' => $this->db->lastInsertId(), 'transaction' => $this->db->inTransaction(), 'quote' => $this->db->quote("\\'")];
    }

    private function run($statement, $params)
    {
        foreach ($params ?? [] as $i => $value) {
            $statement->bindValue($i + 1, $value, is_int($value) ? PDO::PARAM_INT : PDO::PARAM_STR);
        }
        $statement->execute();
        do {
            $result = ['count' => $statement->rowCount()];
            for ($i = 0; $i < $statement->columnCount(); $i++) {
                $result['columns'][] = $statement->getColumnMeta($i);
            }
            $results[] = $result + ['rows' => $statement->columnCount() ? $statement->fetchAll(PDO::FETCH_NUM) : []];
        } while ($statement->nextRowset());
        return $results;
    }
}
