<?php

$redis = new Redis();
$redis->connect(substr(getenv('REDIS_UNIX'), 5));
$redis->select(2);
$redis->get('session:guest');

$id = (int) $_GET['id'];
$db = new PDO('mysql:dbname=app;unix_socket=' . substr(getenv('MYSQL_UNIX'), 5), 'app', 'secret');
$db->exec('SET NAMES utf8mb4');
$db->query("SELECT name FROM products WHERE id = $id");
$db->query("SELECT stars FROM reviews WHERE product = $id");
$db->query("SELECT units FROM stock WHERE product = $id");
curl_exec(curl_init("http://{$_GET['api']}/v1/prices?id=$id"));
$db->query("SELECT name FROM products WHERE id = $id");
