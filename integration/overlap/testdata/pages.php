<?php

/** Ordinary pages of three reads each. The path names the page. */

$id = (int) $_GET['id'];
$slug = $_GET['slug'];
$user = $_SERVER['HTTP_X_USER'];

function pdo($options = [], $user = 'alice')
{
    return new PDO("mysql:$_SERVER[MYSQL];dbname=app_on;charset=utf8mb4", $user, "pw-$user", $options);
}

function mysqli($host = 'localhost')
{
    $db = new mysqli($host, 'alice', 'pw-alice', 'app_on', 0, substr($_SERVER['MYSQL'], strlen('unix_socket=')));
    $db->set_charset('utf8mb4');
    return $db;
}

function redis($connect = 'connect')
{
    $redis = new Redis();
    $redis->$connect($_SERVER['REDIS']);
    $redis->select(1);
    $redis->setOption(Redis::OPT_PREFIX, 'on:');
    return $redis;
}

function curl($path, $headers = [], $origin = null, $socket = null)
{
    $curl = curl_init(($origin ?? $_SERVER['ORIGIN']) . "/read/$path");
    curl_setopt_array($curl, [CURLOPT_RETURNTRANSFER => true, CURLOPT_HTTPHEADER => $headers]);
    if ($socket) {
        curl_setopt($curl, CURLOPT_UNIX_SOCKET_PATH, $socket);
    }
    return curl_exec($curl);
}

/** Runs three statements, each of which has one placeholder, through $run. */
function three($run)
{
    return array_map($run, [
        'SELECT id FROM items WHERE id = ?', 'SELECT value FROM items WHERE id = ?', 'SELECT stamp FROM items WHERE id = ?',
    ]);
}

function execute($db, $sql, ...$values)
{
    $read = $db->prepare($sql);
    $read->execute($values);
    return $db instanceof PDO ? $read->fetchColumn() : $read->get_result()->fetch_column();
}

function onOne($db, $value)
{
    return three(fn ($sql) => execute($db, $sql, $value));
}

function afterOne($db, $sql, ...$values)
{
    global $id;
    return [
        execute($db, 'SELECT id FROM items WHERE id = ?', $id),
        execute($db, 'SELECT value FROM items WHERE id = ?', $id),
        execute($db, $sql, ...$values),
    ];
}

function bound($db, $type, $value)
{
    global $id;
    return three(function ($sql) use ($db, $type, $value, $id) {
        $read = $db->prepare("$sql AND ? IS NOT NULL");
        $read->bind_param("i$type", $id, $value);
        $read->execute();
        return $read->get_result()->fetch_column();
    });
}

function reused($db, $id)
{
    $read = $db->prepare('SELECT value FROM items WHERE id = ?');
    return array_map(fn ($key) => $read->execute([$key]) ? $read->fetchAll() : null, [$id, 10, 11]);
}

function stoppable($db, $id)
{
    file_put_contents(__DIR__ . '/thread', $db->thread_id);
    return three(function ($sql) use ($db, $id) {
        try {
            return $db->query(str_replace('?', $id, $sql))->fetch_column();
        } catch (mysqli_sql_exception $error) {
            return [$error->getCode(), $db->query('SHOW ERRORS')->fetch_column(1)];
        }
    });
}

$native = [PDO::ATTR_EMULATE_PREPARES => false];
$paths = ["echo/a/$id", "echo/b/$id", "echo/c/$id"];
echo json_encode(match (strtok($_SERVER['REQUEST_URI'], '/?')) {
    'emulated' => onOne(pdo(), $id),
    'native' => onOne(pdo($native), $id),
    'persistent' => onOne(pdo([PDO::ATTR_PERSISTENT => true]), $id),
    'reused' => reused(pdo($native), $id),
    'reconnecting' => three(fn ($sql) => execute(pdo(), $sql, $id)),
    'reconnecting-native' => three(fn ($sql) => execute(pdo($native), $sql, $id)),
    'reconnecting-init' => three(fn ($sql) => execute(pdo([PDO::MYSQL_ATTR_INIT_COMMAND => 'SET NAMES utf8mb4']), $sql, $id)),
    'reconnecting-mysqli' => three(fn ($sql) => execute(mysqli(), $sql, $id)),
    'mysqli' => onOne(mysqli(), $id),
    'mysqli-persistent' => onOne(mysqli('p:localhost'), $id),
    'stoppable' => stoppable(mysqli(), $id),
    'kill' => mysqli()->query('KILL QUERY ' . file_get_contents(__DIR__ . '/thread')),
    'double' => bound(mysqli(), 'd', 1.5),
    'slug' => afterOne(pdo(), 'SELECT COUNT(*) FROM items WHERE ? IS NOT NULL', $slug),
    'uuid' => afterOne(pdo(), 'SELECT COUNT(*) FROM items WHERE ? IS NOT NULL', $_GET['uuid']),
    'empty-password' => afterOne(pdo(), "SELECT COUNT(*) FROM items password WHERE '' = ''"),
    'decimal' => afterOne(pdo(), 'SELECT COUNT(*) FROM items WHERE value > 1.5'),
    'prefixed' => [($r = redis())->get("item:$id"), $r->exists("item:$id"), $r->hGetAll("post:$slug")],
    'pconnect' => [($r = redis('pconnect'))->get("item:$id"), $r->strlen("item:$id"), $r->lRange("list:$id", 0, -1)],
    'redis-reconnecting' => [redis()->get("item:$id"), redis()->exists("item:$id"), redis()->sMembers("tags:$id")],
    'redis-reply' => [$next = ($r = redis())->get("item:$id"), $r->get("a:$next"), $r->get("b:$next")],
    'redis-session' => [($r = redis())->get("session:s$id"), $r->get("cart:s$id"), $r->get('menu')],
    'curl' => array_map('curl', $paths),
    'streams' => array_map(fn ($path) => file_get_contents("$_SERVER[ORIGIN]/read/$path"), $paths),
    'route-unix' => array_map(fn ($path) => curl($path, [], 'http://api', $_SERVER['ROUTE_UNIX']), $paths),
    'route-curl' => array_map(fn ($path) => curl($path, [], "http://$_SERVER[ROUTE]"), $paths),
    'api-key' => array_map(fn ($path) => curl($path, ['X-Api-Key: k-4f9a1c77e2b0']), $paths),
    'query-key' => array_map(fn ($path) => curl("$path?api_key=k-4f9a1c77e2b0"), $paths),
    'ajax' => [curl($paths[0]), curl($paths[1], ['X-Requested-With: XMLHttpRequest']), curl($paths[2], ['X-Api-Version: 2'])],
    'http-uuid' => [curl($paths[0]), curl("echo/b?order=$_GET[uuid]"), curl("echo/c/$_GET[uuid]")],
    'http-uuid-path' => [curl("echo/a/$_GET[uuid]"), curl("echo/b?order=$_GET[uuid]"), curl("echo/c/$_GET[uuid]")],
    'http-reply' => [$next = (int) curl("item/$id?side=on"), curl("echo/a/$next"), curl("echo/b?of=$next")],
    'http-search' => array_map(fn ($path) => curl("$path?q=" . urlencode($_GET['q'])), $paths),
    'http-code' => [curl($paths[0]), curl('echo/b?country_code=de'), curl("echo/c?zip_code=$id")],
    'visitor' => array_map(fn ($path) => curl("$path/$user", ["Authorization: Bearer $user"]), $paths),
    'two-users' => [execute(pdo(), 'SELECT id FROM items WHERE id = ?', $id), (function () use ($id) {
        try {
            return execute(pdo([], 'bob'), 'SELECT value FROM alices WHERE id = ?', $id);
        } catch (PDOException) {
            return 'denied';
        }
    })()],
});
