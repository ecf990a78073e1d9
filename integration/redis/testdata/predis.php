<?php

// Prints all that Predis can see of a round of everyday calls.

declare(strict_types=1);

error_reporting(E_ALL & ~E_DEPRECATED);
require 'Predis/autoload.php';

$options = ['host' => '127.0.0.1', 'port' => (int) getenv('PORT'), 'password' => 'pw', 'database' => 3];
$redis = new Predis\Client($options);
$redis->flushdb();
var_dump(
    $redis->pipeline(['atomic' => true])->hset('h', 'a', '1')->hgetall('h')->execute(),
    $redis->transaction(['cas' => true, 'watch' => 'h'], function (Predis\Transaction\MultiExec $tx): void {
        $value = $tx->hget('h', 'a');
        $tx->multi();
        $tx->hincrby('h', 'a', (int) $value);
    }),
    iterator_to_array(new Predis\Collection\Iterator\Keyspace($redis)),
);
$loop = $redis->pubSubLoop(['subscribe' => 'news']);
foreach ($loop as $message) {
    echo json_encode($message), "\n";
    if ($message->kind === 'subscribe') {
        (new Predis\Client($options))->publish('news', 'hello');
    } elseif ($message->kind === 'message') {
        $loop->unsubscribe();
    }
}
var_dump($redis->hget('h', 'a'));
