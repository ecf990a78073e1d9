<?php

/** Connects to the contender that the pool's UPSTREAM and CONTENDER variables name. */

declare(strict_types=1);

/** @return array{string, int} A host and port, or a socket's path and 0. */
function upstream(): array
{
    [$host, $rest] = explode(':', getenv('UPSTREAM'));
    return $host === 'unix' ? [$rest, 0] : [$host, (int) $rest];
}

function database(bool $emulatePrepares = false): PDO
{
    [$host, $port] = upstream();
    $where = $port === 0 ? "unix_socket=$host" : "host=$host;port=$port";
    return new PDO("mysql:$where;dbname=app", 'app', 'secret', [
        PDO::ATTR_ERRMODE => PDO::ERRMODE_EXCEPTION,
        PDO::ATTR_EMULATE_PREPARES => $emulatePrepares,
        PDO::ATTR_PERSISTENT => getenv('CONTENDER') === 'persistent',
    ]);
}

function fetchByCurl(string $url): string
{
    $curl = curl_init($url);
    curl_setopt($curl, CURLOPT_RETURNTRANSFER, true);
    $body = curl_exec($curl);
    return $body === false ? curl_error($curl) : $body;
}
