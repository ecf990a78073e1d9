<?php

// Counts a session's requests. Without its lock, requests at the same time would lose counts.

declare(strict_types=1);

session_id('visitor');
session_start();
$count = $_SESSION['count'] ?? 0;
usleep(2000);
echo $_SESSION['count'] = $count + 1;
