<?php

$db = new PDO('mysql:dbname=app;unix_socket=' . substr(getenv('MYSQL_UNIX'), 5), 'app', 'secret');
$db->exec('SET NAMES utf8mb4');
$db->query("SELECT COUNT(*) FROM ledger WHERE 'hunter2' = id");
$db->query("SELECT COUNT(*) FROM ledger WHERE 'hunter3' = id");
$db->query("SELECT COUNT(*) FROM ledger WHERE 'hunter2' = id");
$db->query("SELECT 1 AS `\e[2J\u{9b}\nforged`");
$redis = new Redis();
$redis->connect(substr(getenv('REDIS_UNIX'), 5));
$redis->set('traced', 'hunter2');
curl_exec(curl_init(getenv('ORIGIN') . '/quotes?token=hunter2'));
