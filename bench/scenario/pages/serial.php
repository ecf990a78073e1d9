<?php

/** Makes one GET after another, each of which the origin answers after the given milliseconds. */

declare(strict_types=1);

require __DIR__ . '/connect.php';

$fetch = $_GET['by'] === 'curl' ? 'fetchByCurl' : 'file_get_contents';
foreach (explode(',', $_GET['waits']) as $number => $wait) {
    echo $fetch('http://' . getenv('UPSTREAM') . "/wait/$wait/$number"), "\n";
}
