<?php

define('DB_HOST', preg_replace('/^unix:/', 'localhost:', getenv('SITE_DATABASE')));
define('DB_NAME', getenv('SITE_SCHEMA'));
define('DB_USER', 'app');
define('DB_PASSWORD', 'secret');
define('DB_CHARSET', 'utf8mb4');
define('DB_COLLATE', '');

foreach (['AUTH', 'SECURE_AUTH', 'LOGGED_IN', 'NONCE'] as $scheme) {
    define("{$scheme}_KEY", "test key for $scheme");
    define("{$scheme}_SALT", "test salt for $scheme");
}

define('WP_HOME', 'http://localhost');
define('WP_SITEURL', 'http://localhost');
define('WP_DEFAULT_THEME', 'twentytwentyone');
define('DISABLE_WP_CRON', true);
define('AUTOMATIC_UPDATER_DISABLED', true);

$table_prefix = 'wp_';

defined('ABSPATH') || define('ABSPATH', __DIR__ . '/');
require_once ABSPATH . 'wp-settings.php';
