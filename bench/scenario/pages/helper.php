<?php

/** Three slow queries, started with the helper. With no proxy they run one after another. */

declare(strict_types=1);

use function Hookproxy\await;
use function Hookproxy\go;

require __DIR__ . '/connect.php';
require getenv('HELPER');

$db = database(true);
$calls = array_map(fn (int $wait) => go($db, "SELECT $wait + SLEEP($wait / 1000)"), [100, 150, 80]);
foreach (await($calls) as $result) {
    echo $result->fetchColumn(), "\n";
}
