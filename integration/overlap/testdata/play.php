<?php

/**
 * Plays the program that the path names, as the user and for the id in the query, and prints all that it sees.
 * A program is a JSON list of steps. All hooks reach the same two stores, so any can write what another reads.
 */

$id = (int) $_GET['id'];
[$user, $rare] = explode(' ', "$_SERVER[HTTP_X_USER] ");
$side = $_SERVER['SIDE'];
$last = 1;

function database($route = 'MYSQL')
{
    static $open = [];
    global $user, $side;
    return $open[$route] ??= new PDO("mysql:$_SERVER[$route];dbname=app_$side", $user, "pw-$user", [
        PDO::ATTR_ERRMODE => PDO::ERRMODE_EXCEPTION,
        PDO::ATTR_EMULATE_PREPARES => false,
        PDO::ATTR_PERSISTENT => isset($_GET['persistent']),
    ]);
}

function cache()
{
    static $redis;
    global $user;
    if (!$redis) {
        $redis = new Redis();
        $redis->connect($_SERVER['REDIS']);
        $redis->auth([$user, "pw-$user"]);
        $redis->select(1);
    }
    return $redis;
}

function text($sql, $route = 'MYSQL')
{
    $db = database($route);
    $db->setAttribute(PDO::ATTR_EMULATE_PREPARES, true);
    try {
        $result = $db->query($sql);
    } finally {
        $db->setAttribute(PDO::ATTR_EMULATE_PREPARES, false);
    }
    return $result->columnCount() ? implode(' ', $result->fetchAll(PDO::FETCH_COLUMN)) : $result->rowCount();
}

function fetch($path, $post = false)
{
    global $user, $side;
    $curl = curl_init("$_SERVER[ORIGIN]/$path?side=$side");
    curl_setopt_array($curl, [
        CURLOPT_RETURNTRANSFER => true,
        CURLOPT_POST => $post,
        CURLOPT_HTTPHEADER => ["Authorization: Bearer $user"],
    ] + ($post ? [CURLOPT_POSTFIELDS => ''] : []));
    return curl_exec($curl) . ' ' . curl_getinfo($curl, CURLINFO_RESPONSE_CODE);
}

function step($op, $key)
{
    global $side;
    $bump = "UPDATE items SET value = (value + 1) % 8 + 10 WHERE id = $key";
    switch ($op) {
        case 'select':
            return text("SELECT value FROM items WHERE id = $key");
        case 'select-list':
            return text("SELECT value FROM items WHERE id IN (10, 11, $key) ORDER BY id");
        case 'select-private':
            return text("SELECT value FROM alices WHERE id = $key");
        case 'select-warning':
            return text("SELECT value + 'x' FROM items WHERE id = $key") . ' ' . text('SHOW WARNINGS');
        case 'select-found':
            return text("SELECT SQL_CALC_FOUND_ROWS value FROM items WHERE id < $key ORDER BY id LIMIT 1")
                . ' ' . text('SELECT FOUND_ROWS()');
        case 'select-time':
            return text("SELECT stamp FROM items WHERE id = $key");
        case 'prepared':
            $read = database()->prepare('SELECT value FROM items WHERE id = ? AND id > ?');
            $read->bindValue(1, $key, PDO::PARAM_INT);
            $read->bindValue(2, '0');
            $read->execute();
            return implode(' ', $read->fetchAll(PDO::FETCH_COLUMN));
        case 'time-zone':
            return text("SET time_zone = '+0" . $key % 2 . ":00'");
        case 'update':
            return text($bump);
        case 'update-tcp':
            return text($bump, 'MYSQL_TCP');
        case 'rollback':
            database()->beginTransaction();
            $seen = text($bump) . ' ' . step('select', $key);
            database()->rollBack();
            return $seen;
        case 'poll':
            return step('select', $key) . ' ' . text($bump, 'MYSQL_DIRECT') . ' ' . step('select', $key);
        case 'get':
            return cache()->get("$side:item:$key");
        case 'get-private':
            return cache()->get("alice:$key");
        case 'get-many':
            return implode(' ', cache()->mget(["$side:item:$key", "$side:item:10"]));
        case 'set':
            return cache()->set("$side:item:$key", 10 + (1 + (int) step('get', $key)) % 8);
        case 'other-database':
            return cache()->select(1 + $key % 2);
        case 'fetch':
            return fetch("read/item/$key");
        case 'fetch-missing':
            return fetch("read/missing/$key");
        case 'fetch-undeclared':
            return fetch("bump/$key");
        case 'post':
            return fetch("bump/$key", true);
    }
}

foreach (json_decode(file_get_contents(__DIR__ . strtok($_SERVER['REQUEST_URI'], '?') . '.json')) as $step) {
    if ($step->when === 'odd' && $last % 2 === 0 || $step->when === 'rare' && !$rare) {
        continue;
    }
    try {
        $seen = step($step->op, ['id' => $id, 'last' => $last][$step->key] ?? (int) $step->key);
    } catch (PDOException | RedisException $error) {
        $seen = str_replace("app_$side", 'app', $error->getMessage());
    }
    echo "$step->op: $seen\n";
    $last = (int) $seen >= 10 && (int) $seen < 18 ? (int) $seen : $last;
}
