<?php

// Opens a transaction, waits until the file ?gate= exists, and only then commits and makes its other calls.

$db = new PDO('mysql:dbname=app;unix_socket=' . substr(getenv('MYSQL_UNIX'), 5), 'app', 'secret');
$db->beginTransaction();
$db->exec('INSERT INTO ledger (id) VALUES (' . (int) $_GET['id'] . ')');
touch($_GET['gate'] . '.reached');
while (!file_exists($_GET['gate'])) {
    usleep(10000);
}
$db->commit();
$_GET['hooks'] = 'redis,http';
require __DIR__ . '/page.php';
