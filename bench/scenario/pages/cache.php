<?php

/** Connects to Redis, logs in, selects a database and reads five keys. */

declare(strict_types=1);

require __DIR__ . '/connect.php';

$redis = new Redis();
getenv('CONTENDER') === 'persistent' ? $redis->pconnect(...upstream()) : $redis->connect(...upstream());
$redis->auth('secret');
if (getenv('CONTENDER') !== 'twemproxy') { // It has no SELECT.
    $redis->select(1);
}

foreach (['users', 'profiles', 'settings', 'carts', 'wallets'] as $kind) {
    echo $redis->get("$kind:" . (int) $_GET['id']), "\n";
}
