<?php

// Prints all that Laravel's cache, locks and queue can see of a round of everyday calls.

declare(strict_types=1);

error_reporting(E_ALL & ~E_DEPRECATED);
require 'Illuminate/autoload.php';

$app = new Illuminate\Container\Container();
$redis = new Illuminate\Redis\RedisManager($app, 'phpredis', [
    'default' => ['host' => '127.0.0.1', 'port' => (int) getenv('PORT'), 'password' => 'pw', 'database' => 4, 'name' => 'app'],
]);
$cache = new Illuminate\Cache\Repository(new Illuminate\Cache\RedisStore($redis, 'cache'));
$cache->flush();
var_dump(
    $cache->putMany(['a' => 1, 'b' => [2]], 100),
    $cache->many(['a', 'b', 'c']),
    $cache->add('a', 5, 100),
    $cache->increment('a'),
    $cache->tags('t')->remember('d', 100, fn (): string => 'made'),
    $cache->tags('t')->flush(),
    $cache->tags('t')->get('d'),
);
$lock = $cache->lock('lock', 100);
var_dump($lock->get(), $cache->lock('lock', 100)->get(), $lock->release(), $cache->lock('lock', 100)->get());

$queue = new Illuminate\Queue\RedisQueue($redis, 'jobs', null, 60, 1);
$queue->setContainer($app);
$queue->bulk(['Mail', 'Report'], ['to' => 7]);
$queue->later(-1, 'Late');
while ($job = $queue->pop()) {
    var_dump($job->payload()['job'], $job->attempts());
    $job->delete();
}
var_dump($queue->size());
