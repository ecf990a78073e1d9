<?php

declare(strict_types=1);

/** Connects with errors silenced, which the helper must neither depend on nor change. */
function connect(string $client, string $socket): PDO|mysqli
{
    if ($client === 'mysqli') {
        mysqli_report(MYSQLI_REPORT_OFF);
        return new mysqli('localhost', 'app', 'secret', 'app', 0, $socket);
    }
    return new PDO("mysql:unix_socket=$socket;dbname=app", 'app', 'secret', [
        PDO::ATTR_ERRMODE => PDO::ERRMODE_SILENT,
        PDO::ATTR_EMULATE_PREPARES => $client === 'emulated',
        PDO::MYSQL_ATTR_USE_BUFFERED_QUERY => $client !== 'unbuffered',
    ]);
}

/** Returns a result's values as text, or the count of affected rows. */
function rows(PDOStatement|mysqli_result|int $result): array|int
{
    if ($result instanceof PDOStatement) {
        $result = $result->columnCount() > 0 ? $result->fetchAll(PDO::FETCH_NUM) : $result->rowCount();
    } elseif ($result instanceof mysqli_result) {
        $result = $result->fetch_all();
    }
    return is_int($result) ? $result : array_map('strval', array_merge(...$result));
}
