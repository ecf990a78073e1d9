<?php

/** Makes one GET. A reverse proxy is reached by plain HTTP; anything else by the origin's own scheme. */

declare(strict_types=1);

require __DIR__ . '/connect.php';

$scheme = in_array(getenv('CONTENDER'), ['nginx', 'hookproxy'], true) ? 'http' : getenv('SCHEME');
echo fetchByCurl("$scheme://" . getenv('UPSTREAM') . '/echo/' . (int) $_GET['id']);
