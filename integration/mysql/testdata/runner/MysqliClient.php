<?php

namespace Runner;

class MysqliClient extends Client
{
    private $multi;

    public function __construct($o)
    {
        $this->multi = $o['multi'];
        $this->db = mysqli_init();
        $this->db->options(MYSQLI_SET_CHARSET_NAME, $o['charset']);
        if (!empty($o['local_infile'])) {
            $this->db->options(MYSQLI_OPT_LOAD_DATA_LOCAL_DIR, $_SERVER['DOCUMENT_ROOT']);
        }
        if (isset($o['init'])) {
            $this->db->options(MYSQLI_INIT_COMMAND, $o['init']);
        }
        $flags = (empty($o['found_rows']) ? 0 : MYSQLI_CLIENT_FOUND_ROWS) | (empty($o['ignore_space']) ? 0 : MYSQLI_CLIENT_IGNORE_SPACE);
        $flags |= empty($o['compress']) ? 0 : MYSQLI_CLIENT_COMPRESS;
        $host = (empty($o['persistent']) ? '' : 'p:') . $o['host'];
        $this->db->real_connect($host, $o['user'], $o['password'], $o['schema'], $o['port'], $o['socket'], $flags);
    }

    public function query($sql, $params = null)
    {
        if ($params !== null) {
            return $this->run($this->db->prepare($sql), $params);
        }
        // multi_query switches the connection's option with a command of its own, and real_query switches it back.
        $this->multi && str_contains($sql, '; ') ? $this->db->multi_query($sql) : $this->db->real_query($sql);
        do {
            $results[] = $this->result($this->db->store_result(), $this->db);
        } while ($this->db->more_results() && $this->db->next_result());
        return $results;
    }

    public function prepare($name, $sql)
    {
        $statement = $this->statements[$name] = $this->db->prepare($sql);
        $metadata = $statement->result_metadata();
        return ['params' => $statement->param_count, 'columns' => $metadata ? $metadata->fetch_fields() : []];
    }

    public function execute($name, $params)
    {
        return $this->run($this->statements[$name], $params);
    }

    public function status()
    {
        return ['id' => $this->db->insert_id, 'warnings' => $this->db->warning_count, 'quote' => $this->db->real_escape_string("\\'")];
    }

    private function run($statement, $params)
    {
        if ($params) {
            $types = array_map(fn ($value) => is_int($value) ? 'i' : (is_float($value) ? 'd' : 's'), $params);
            $statement->bind_param(implode($types), ...$params);
        }
        $statement->execute();
        do {
            $results[] = $this->result($statement->get_result(), $statement);
        } while ($statement->more_results() && $statement->next_result());
        return $results;
    }

    private function result($rows, $source)
    {
        return ['count' => $source->affected_rows, 'id' => $source->insert_id, 'info' => $this->db->info, 'warnings' => $this->db->warning_count]
            + ($rows ? ['columns' => $rows->fetch_fields(), 'rows' => $rows->fetch_all()] : []);
    }
}
