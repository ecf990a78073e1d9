<?php

namespace Runner;

/** One connection by one of PHP's drivers. Each method returns all that a script could see of the call. */
abstract class Client
{
    /** The driver's own object. */
    public $db;
    protected $statements = [];

    /** $options: user, password, schema, charset, found_rows, ignore_space, local_infile, multi, init, persistent, compress. */
    public static function connect($driver, $address, $options = [])
    {
        $options += ['user' => 'app', 'password' => 'secret', 'schema' => 'app', 'charset' => 'utf8mb4', 'multi' => true];
        [$host, $port] = explode(':', $address, 2);
        $options += $host === 'unix'
            ? ['host' => 'localhost', 'port' => 0, 'socket' => $port]
            : ['host' => $host, 'port' => (int) $port, 'socket' => null];
        return $driver === 'mysqli' ? new MysqliClient($options) : new PdoClient($options, $driver === 'pdo-emulated');
    }

    /** Runs a statement as the driver does by default, and returns its results. */
    abstract public function query($sql, $params = null);

    abstract public function prepare($name, $sql);

    abstract public function execute($name, $params);

    /** What the driver shows of the connection without asking the server. */
    abstract public function status();

    /** The first value that a query returns. */
    public function value($sql)
    {
        return $this->query($sql)[0]['rows'][0][0];
    }

    public function forget($name)
    {
        unset($this->statements[$name]);
    }

    public function close()
    {
        $this->statements = [];
        $this->db = null;
    }
}
