<?php

/**
 * go() and await(): overlap calls on stock PDO, mysqli and curl. Needs PHP 7.4.
 *
 * With no proxy in the way, go() runs the call and await() hands over its result, so a script gives the same
 * results either way. This directory may be copied into a project.
 */

// phpcs:disable PSR1.Files.SideEffects

declare(strict_types=1);

namespace Hookproxy;

require_once __DIR__ . '/Call.php';
require_once __DIR__ . '/SqlCall.php';
require_once __DIR__ . '/PdoCall.php';
require_once __DIR__ . '/MysqliCall.php';
require_once __DIR__ . '/CurlCall.php';
require_once __DIR__ . '/CurlException.php';
require_once __DIR__ . '/Response.php';
require_once __DIR__ . '/TimeoutException.php';

/**
 * Starts a call. Its errors are thrown by await(), not here.
 *
 *     go($pdo, 'SELECT * FROM posts WHERE id = ?', [7])
 *     go($mysqli, 'SELECT * FROM posts WHERE id = ?', [7])
 *     go($curl, ['Accept: application/json'])
 *
 * @param \PDO|\mysqli|\CurlHandle|resource $client
 * @param string|string[] $request The SQL; or for curl all request headers, since a handle's own cannot be read.
 * @param mixed[] $parameters Values for the SQL's placeholders.
 */
function go($client, $request, array $parameters = []): Call
{
    $isCurl = $client instanceof \CurlHandle || (is_resource($client) && get_resource_type($client) === 'curl');
    if ($client instanceof \PDO && is_string($request)) {
        return new PdoCall($client, $request, $parameters);
    }
    if ($client instanceof \mysqli && is_string($request)) {
        return new MysqliCall($client, $request, $parameters);
    }
    if ($isCurl && is_array($request)) {
        return new CurlCall($client, $request);
    }
    throw new \InvalidArgumentException('go() takes a PDO or mysqli with SQL, or a curl handle with a list of headers');
}

/**
 * Waits for a call and returns its result, or throws its error. Given an array of calls, it returns their
 * results under the same keys, and the timeout covers them all.
 *
 * @param Call|Call[] $calls
 * @param float|null $timeout Seconds. After a TimeoutException the call runs on, and can be awaited again.
 * @return \PDOStatement|\mysqli_result|int|Response|array
 */
function await($calls, ?float $timeout = null)
{
    if (!is_array($calls)) {
        return await([$calls], $timeout)[0];
    }
    $begin = hrtime(true);
    return array_map(
        fn (Call $call) => $call->await($timeout === null ? null : $timeout - (hrtime(true) - $begin) / 1e9),
        $calls
    );
}
