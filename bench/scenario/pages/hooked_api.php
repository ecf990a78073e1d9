<?php

/** Makes one GET to the origin's own https URL, whoever the contender is. */

declare(strict_types=1);

require __DIR__ . '/connect.php';

$url = 'https://' . getenv('UPSTREAM') . '/echo/' . (int) $_GET['id'];
echo $_GET['client'] === 'curl' ? fetchByCurl($url) : file_get_contents($url);
