<?php

/** Reads, inserts, does something else for 400 ms, and reads again. */

declare(strict_types=1);

require __DIR__ . '/connect.php';

$id = (int) $_GET['id'];
$db = database(true);
echo $db->query("SELECT value FROM users WHERE id = $id")->fetchColumn(), "\n";
$db->exec("INSERT INTO visits (user) VALUES ($id)");
$visit = (int) $db->lastInsertId();
usleep(400000);
echo $db->query("SELECT user FROM visits WHERE id = $visit")->fetchColumn(), "\n";
