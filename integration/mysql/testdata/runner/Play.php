<?php

namespace Runner;

/** One run of a case. testdata/cases/README.md describes the steps. */
class Play
{
    private const LAST_VIEW = 'SELECT LAST_INSERT_ID(), ROW_COUNT(), @@warning_count, DATABASE(), @@sql_mode, @@time_zone,
        @@autocommit, @@character_set_client, @@character_set_results, @@collation_connection';

    /** All that the clients saw, and the steps that did not go as the case says. */
    public $transcript = [];
    public $surprises = [];
    private $clients = [];
    private $variables = [];
    private $bystanders;

    public function __construct(private $job)
    {
        $this->bystanders = new Bystanders($this->connect(...), fn () => array_sum($this->reasons()), $job['poolSize']);
        set_error_handler(function ($level, $message) {
            if (error_reporting() & $level) {
                $this->transcript[] = 'PHP: ' . preg_replace('/PID=\d+/', '', $message);
            }
        });
    }

    public function run()
    {
        foreach ($this->job['steps'] as $step) {
            $this->step($step['client'], $step['mark'], $step['text']);
        }
        foreach (array_diff(array_keys($this->clients), ['root']) as $name) {
            $this->step($name, '?', self::LAST_VIEW);
        }
        array_map(fn ($client) => $client->close(), $this->clients);
        $this->clients = $this->variables = [];
        $this->bystanders->inspect($this->job['interfere'] ? $this->job['poolSize'] : 1);
        ksort($this->bystanders->views);
        foreach ($this->bystanders->views as $view => $_) {
            $this->transcript[] = "others see $view";
        }
    }

    private function step($name, $mark, $text)
    {
        if ($text === '.shared' || $text === '.pinned') {
            if ($this->job['admin'] && !$this->awaitPins($text === '.pinned')) {
                $this->surprises[] = "after step " . count($this->transcript) . ", the clients are not $text: " . json_encode(array_filter($this->reasons()));
            }
            return;
        }
        try {
            $seen = $this->act($name, $this->fill($text));
        } catch (\PDOException | \mysqli_sql_exception $e) {
            $seen = ['error' => $e->getCode(), $e->getMessage(), $e instanceof \PDOException ? $e->errorInfo : $e->getSqlState()];
        }
        $failed = is_array($seen) && isset($seen['error']);
        if ($mark === ($failed ? ':' : '!')) {
            $this->surprises[] = "$name$mark $text => " . show($seen);
        }
        // mysqli has no status once its connection has gone.
        $status = isset($this->clients[$name]) && !$failed ? $this->clients[$name]->status() : null;
        $this->transcript[] = "$name$mark $text => " . show($seen) . ' ' . show($status);
        if ($this->job['interfere']) {
            $this->bystanders->interfere();
        }
    }

    private function act($name, $text)
    {
        [$verb, $rest] = explode(' ', $text, 2) + [1 => ''];
        if ($verb === '.connect') {
            unset($this->clients[$name]);
            $this->clients[$name] = $this->connect(json_decode($rest ?: '{}', true, flags: JSON_THROW_ON_ERROR));
            return null;
        }
        $client = $this->clients[$name] ??= $name === 'root'
            ? Client::connect('mysqli', $this->job['root'], ['user' => 'root', 'password' => ''])
            : $this->connect();
        [$statement, $argument] = explode(' ', $rest, 2) + [1 => '[]'];
        [$sql, $params] = explode(' <- ', $text, 2) + [1 => 'null'];
        if ($verb === '.close') {
            unset($this->clients[$name]);
        }
        return match ($verb) {
            '.close' => $client->close(),
            '.prepare' => $client->prepare($statement, $argument),
            '.execute' => $client->execute($statement, $this->evaluate("return $argument")),
            '.forget' => $client->forget($statement),
            '.php' => $this->evaluate($rest, $client->db),
            default => $client->query($sql, $this->evaluate("return $params")),
        };
    }

    private function fill($text)
    {
        return preg_replace_callback('/\{\{(.*?)\}\}/', fn ($match) => $this->evaluate("return $match[1]"), $text);
    }

    /** Runs PHP in which $db is the step's connection, $a and $b are clients, and other variables last for the case. */
    private function evaluate($code, $db = null)
    {
        extract($this->variables + $this->clients);
        $result = eval("$code;");
        $this->variables = array_diff_key(get_defined_vars(), $this->clients, ['code' => 0, 'db' => 0, 'result' => 0]);
        return $result;
    }

    private function connect($options = [])
    {
        return Client::connect($this->job['driver'], $this->job['address'], $options);
    }

    /** A client that has just left may still be counted for a moment. */
    private function awaitPins($wanted)
    {
        for ($tries = 0; ($this->bystanders->pinned() > 0) !== $wanted; $tries++) {
            if ($tries === 100) {
                return false;
            }
            usleep(10000);
        }
        return true;
    }

    /** How many clients the proxy has pinned, by reason. */
    private function reasons()
    {
        static $admin;
        $admin ??= curl_init('http://admin/status');
        curl_setopt_array($admin, [CURLOPT_UNIX_SOCKET_PATH => $this->job['admin'], CURLOPT_RETURNTRANSFER => true]);
        $status = json_decode(curl_exec($admin), true, flags: JSON_THROW_ON_ERROR);
        return array_map(fn ($count) => $count['now'], $status['hooks'][0]['pins']);
    }
}
