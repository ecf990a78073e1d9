<?php

// Makes one call that waits for a long time on the hook ?hook=, marked with ?mark=, and prints how it ended.

try {
    if ($_GET['hook'] === 'mysql') {
        $db = new PDO('mysql:dbname=app;unix_socket=' . substr(getenv('MYSQL_UNIX'), 5), 'app', 'secret');
        $db->query("SELECT 'hunter2' AS {$_GET['mark']} FROM (SELECT 1) t WHERE SLEEP(600) = 0");
    } elseif ($_GET['hook'] === 'redis') {
        $redis = new Redis();
        $redis->connect(substr(getenv('REDIS_UNIX'), 5));
        $redis->select(9);
        $redis->blPop([$_GET['mark']], 0) === false && throw new RuntimeException($redis->getLastError());
    } else {
        $curl = curl_init($_GET['url'] . "/{$_GET['mark']}?token=hunter2");
        curl_exec($curl) || throw new RuntimeException(curl_error($curl));
    }
    echo 'answered';
} catch (Throwable $error) {
    echo 'failed: ', $error->getMessage();
}
