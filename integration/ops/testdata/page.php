<?php

// For each hook in ?hooks=, writes ?id= once to that upstream's ledger, and reads back a reply that names the id.
// It prints "HOOK acked" for a write that was acknowledged, "WRONG" for a reply that is not its own, and "done" last.

set_error_handler(function ($level, $message) {
    throw new ErrorException($message, 0, $level);
});

function expect($got, $want)
{
    if ($got !== $want) {
        exit('WRONG: got ' . substr(var_export($got, true), 0, 100) . ' for ' . substr($want, 0, 40));
    }
}

// A pause leaves connections idle in mid-script, and has the script open further ones late.
function pause()
{
    usleep(1000 * (int) ($_GET['pause'] ?? 0));
}

function server($name)
{
    $address = getenv($name . (empty($_GET['tcp']) ? '_UNIX' : '_TCP'));
    return str_starts_with($address, 'unix:') ? [substr($address, 5), 0] : explode(':', $address);
}

function pdo($id, $payload, $persistent)
{
    [$host, $port] = server('MYSQL');
    $dsn = 'mysql:dbname=app;charset=utf8mb4;' . ($port ? "host=$host;port=$port" : "unix_socket=$host");
    $db = new PDO($dsn, 'app', 'secret', [PDO::ATTR_PERSISTENT => $persistent, PDO::ATTR_EMULATE_PREPARES => false]);
    $inTransaction = $id % 3 === 0 && $db->beginTransaction();
    $db->prepare('INSERT INTO ledger (id) VALUES (?)')->execute([$id]);
    $row = $db->lastInsertId();
    pause();
    $inTransaction && $db->commit();
    echo "mysql acked\n";
    expect((string) $db->query('SELECT LAST_INSERT_ID()')->fetchColumn(), $row);
    expect($db->query("SELECT REPEAT(CONCAT(id, ','), 500) FROM ledger WHERE n = $row")->fetchColumn(), $payload);
}

function mysqli($id, $payload, $persistent)
{
    [$host, $port] = server('MYSQL');
    $prefix = $persistent ? 'p:' : '';
    $db = new mysqli($prefix . ($port ? $host : 'localhost'), 'app', 'secret', 'app', (int) $port, $port ? null : $host);
    $db->query("SET @id = $id");
    pause();
    $db->query('INSERT INTO ledger (id) VALUES (@id)');
    echo "mysql acked\n";
    expect($db->query("SELECT REPEAT(CONCAT(@id, ','), 500)")->fetch_row()[0], $payload);
}

function useMysql($id, $payload, $persistent)
{
    $id % 5 === 0 ? mysqli($id, $payload, $persistent) : pdo($id, $payload, $persistent);
}

function useRedis($id, $payload, $persistent)
{
    [$host, $port] = server('REDIS');
    $redis = new Redis();
    $persistent ? $redis->pconnect($host, (int) $port) : $redis->connect($host, (int) $port);
    $redis->select(1) || throw new RuntimeException('redis: ' . $redis->getLastError());
    if ($id % 3 === 0) {
        $redis->watch("guard:$id");
        $redis->multi()->hIncrBy('ledger', $id, 1);
        pause();
        $count = $redis->exec()[0] ?? false;
    } else {
        $count = $redis->hIncrBy('ledger', $id, 1);
        pause();
    }
    $count === false && throw new RuntimeException('redis: ' . $redis->getLastError());
    echo "redis acked\n";
    expect("$count", '1');
    $reply = $redis->setex("reply:$id", 30, $payload) ? $redis->rawCommand('GETDEL', "reply:$id") : false;
    $reply === false && throw new RuntimeException('redis: ' . $redis->getLastError());
    expect($reply, $payload);
}

function usePredis($id, $payload)
{
    require_once 'Predis/Autoloader.php';
    Predis\Autoloader::register();
    $redis = new Predis\Client(['scheme' => 'unix', 'path' => server('REDIS')[0], 'persistent' => true]);
    $redis->connect();
    pause();
    expect($redis->echo($payload), $payload);
}

// The origin's own URL goes by the hook, if the pool has it. Each call is on a new connection, since curl
// itself sends a request again when a reused one closes.
function useHttp($id, $payload)
{
    $base = getenv(empty($_GET['forward']) ? 'ROUTE' : 'ORIGIN');
    foreach ([[CURLOPT_POSTFIELDS => "id=$id"], []] as $post) {
        $curl = curl_init("$base/?id=$id");
        curl_setopt_array($curl, $post + [CURLOPT_RETURNTRANSFER => true, CURLOPT_FAILONERROR => true]);
        $reply = curl_exec($curl);
        $reply === false && throw new RuntimeException('http: ' . curl_error($curl));
        expect($reply, $payload);
        if ($post) {
            echo "http acked\n";
            pause();
        }
    }
}

$id = (int) $_GET['id'];
try {
    foreach (explode(',', $_GET['hooks']) as $hook) {
        "use$hook"($id, str_repeat("$id,", 500), !empty($_GET['persistent']));
    }
    echo 'done';
} catch (Throwable $error) {
    echo 'failed: ', $error->getMessage(), ' on line ', $error->getLine();
}
