<?php

/** What an ORM does for a small page: connect, set the session up, and prepare each of five point reads. */

declare(strict_types=1);

require __DIR__ . '/connect.php';

$db = database();
$db->exec('use `app`;');
$db->prepare("set names 'utf8mb4' collate 'utf8mb4_unicode_ci'")->execute();
$db->prepare("set session sql_mode='STRICT_TRANS_TABLES,NO_ZERO_DATE,NO_ENGINE_SUBSTITUTION'")->execute();

foreach (['users', 'profiles', 'settings', 'carts', 'wallets'] as $table) {
    $read = $db->prepare("select * from `$table` where `id` = ? limit 1");
    $read->bindValue(1, (int) $_GET['id'], PDO::PARAM_INT);
    $read->execute();
    echo $read->fetchAll()[0]['value'], "\n";
}
