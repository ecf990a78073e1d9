<?php

/** Writes and reads keys of its own in Redis, singly, together and in a transaction. Prints "ok" if all is as it must be. */

declare(strict_types=1);

require __DIR__ . '/connect.php';

$redis = new Redis();
$_GET['persistent'] ? $redis->pconnect(...upstream()) : $redis->connect(...upstream());
[$a, $b] = ["a:{$_GET['id']}", "b:{$_GET['id']}"];
$seen = [
    $redis->set($a, 'x'),
    $redis->multi()->incr($b)->incr($b)->exec(),
    $redis->mget([$a, $b]),
    $redis->del([$a, "none:$a"]),
];
echo $seen === [true, [1, 2], ['x', '2'], 1] ? 'ok' : json_encode($seen);
