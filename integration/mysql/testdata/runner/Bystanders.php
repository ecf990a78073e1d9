<?php

namespace Runner;

/**
 * Other clients of the proxy. Between two calls of a case they report what they can see, and leave their own state
 * on each pooled connection that is free. All but one of those they keep in transactions, so that the case's next
 * call has no choice of connection.
 */
class Bystanders
{
    private const VIEW = "SELECT LAST_INSERT_ID(), ROW_COUNT(), @@warning_count, DATABASE(), CURRENT_USER(), CURRENT_ROLE(),
        @@sql_mode, @@time_zone, @@autocommit, @@character_set_client, @@character_set_results, @@collation_connection,
        @@foreign_key_checks, @@group_concat_max_len, @@sql_select_limit, @@lc_time_names, @@insert_id,
        NOW() > '2020-01-01', RELEASE_LOCK('l') <=> 1, (SELECT MAX(kind) FROM tmp)";

    private const DIRT = [
        ["SET NAMES latin1, time_zone = '-09:00', sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES'", 'USE app_other'],
        ['SELECT @v, @count', "SET @v = 'bystander', group_concat_max_len = 77", "CREATE TEMPORARY TABLE tmp ENGINE=MEMORY SELECT 'bystander' kind"],
        [],
    ];

    private const LEFTOVERS = "SELECT SQL_CALC_FOUND_ROWS LAST_INSERT_ID(777), 'bystander' + 0 FROM app_other.t LIMIT 1";

    /** Each different thing that a bystander has seen. */
    public $views = [];
    private $holding = [];
    private $visits = 0;

    public function __construct(private $connect, private $pins, private $poolSize)
    {
    }

    /** How many of the case's own clients are pinned. */
    public function pinned()
    {
        return ($this->pins)() - count($this->holding);
    }

    public function interfere()
    {
        $spare = $this->poolSize - $this->pinned() - 1;
        while (count($this->holding) > max($spare, 0)) {
            $this->letGo();
        }
        if ($spare < 0) {
            return;
        }
        while (count($this->holding) < $spare) {
            $this->visit(true);
        }
        // Every other time the free connection changes, too.
        $swap = $spare > 0 && $this->visits % 2;
        $this->visit($swap);
        if ($swap) {
            $this->letGo();
        }
    }

    /** Looks at every connection of the pool at once, as the next clients would find it. */
    public function inspect($connections)
    {
        while ($this->holding) {
            $this->letGo();
        }
        for ($i = 0; $i < $connections; $i++) {
            $client = $this->holding[] = $this->arrive();
            $client->query('START TRANSACTION');
            $this->see($client->query('SELECT @v, @count')[0]['rows']);
        }
        while ($this->holding) {
            $this->letGo();
        }
    }

    private function visit($hold)
    {
        $client = $this->arrive();
        if ($hold) {
            $client->query('START TRANSACTION');
            $this->holding[] = $client;
            return;
        }
        foreach (self::DIRT[intdiv($this->visits, 2) % count(self::DIRT)] as $sql) {
            $rows = $client->query($sql)[0]['rows'] ?? [];
            $rows && $this->see($rows);
        }
        $client->query(self::LEFTOVERS);
        $client->close();
    }

    private function arrive()
    {
        $this->visits++;
        $client = ($this->connect)();
        $this->see([$client->query(self::VIEW)[0]['rows'], $client->status()]);
        return $client;
    }

    private function letGo()
    {
        $client = array_shift($this->holding);
        $client->query('COMMIT');
        $client->query(self::LEFTOVERS);
    }

    private function see($view)
    {
        $this->views[json_encode($view)] = true;
    }
}
