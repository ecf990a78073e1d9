<?php

/** Makes the calls in the request's body with one client, and prints what it saw. */

declare(strict_types=1);

require __DIR__ . '/clients.php';

if ($_GET['client'] === 'WordPress') {
    require getenv('WORDPRESS_ROOT') . '/wp-load.php';
    remove_all_filters('pre_http_request'); // the site's guard would answer for a host that does not resolve
}

$results = [];
foreach (json_decode(file_get_contents('php://input'), true) as $call) {
    $call += ['method' => 'GET', 'headers' => [], 'body' => '', 'timeout' => 30, 'roots' => ''];
    try {
        $results[] = ('via' . $_GET['client'])($call);
    } catch (Exception $error) {
        $results[] = ['error' => $error->getCode() . ' ' . $error->getMessage()];
    }
}
echo json_encode($results, JSON_THROW_ON_ERROR);
