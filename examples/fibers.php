<?php

/**
 * Three Fibers share one stock PDO without blocking each other. Needs PHP 8.1.
 *
 *     DB_USER=app DB_PASSWORD=secret php fibers.php 'mysql:unix_socket=/run/hookproxy/mysql.sock'
 *
 * Through the proxy the quickest query finishes first, and the whole takes as long as the slowest.
 * Straight to the server, the same results come one after another.
 */

declare(strict_types=1);

use function Hookproxy\await;
use function Hookproxy\go;

require __DIR__ . '/../internal/php/files/helper/hookproxy.php';

/**
 * Runs a query, and lets the other Fibers run until its result is there.
 *
 * @param mixed[] $parameters
 */
function query(PDO $pdo, string $sql, array $parameters): PDOStatement
{
    $call = go($pdo, $sql, $parameters);
    while (!$call->done()) {
        Fiber::suspend();
    }
    return await($call);
}

/** @param Fiber[] $fibers */
function runAll(array $fibers): void
{
    while ($fibers !== []) {
        foreach ($fibers as $fiber) {
            $fiber->isStarted() ? $fiber->resume() : $fiber->start();
        }
        $fibers = array_filter($fibers, fn (Fiber $fiber): bool => !$fiber->isTerminated());
        usleep(1000);
    }
}

$dsn = $argv[1] ?? exit("usage: php fibers.php DSN\n");
$pdo = new PDO($dsn, getenv('DB_USER') ?: null, getenv('DB_PASSWORD') ?: null);
$begin = microtime(true);
$fibers = [];
foreach (['orders' => 0.4, 'stock' => 0.6, 'prices' => 0.2] as $name => $seconds) {
    $fibers[] = new Fiber(function () use ($pdo, $name, $seconds, $begin): void {
        $answer = query($pdo, 'SELECT UPPER(?), SLEEP(?)', [$name, $seconds])->fetchColumn();
        printf("%s after %.1f s\n", $answer, microtime(true) - $begin);
    });
}
runAll($fibers);
