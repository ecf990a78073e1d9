<?php

/**
 * Five reads whose tables and ids follow from a hash of the seed, so that no call tells the next.
 * With "distinct", each seed also has statements of its own.
 */

declare(strict_types=1);

require __DIR__ . '/connect.php';

$tables = ['users', 'profiles', 'settings', 'carts', 'wallets'];
$seed = (int) $_GET['seed'];
$column = isset($_GET['distinct']) ? "value AS v$seed" : 'value';
$db = database(true);
for ($step = 0; $step < 5; $step++) {
    $hash = crc32("$seed:$step");
    $table = $tables[$hash % 5];
    $id = 1 + ($hash >> 8) % 10000;
    echo $db->query("SELECT $column FROM $table WHERE id = $id")->fetchColumn(), "\n";
}
