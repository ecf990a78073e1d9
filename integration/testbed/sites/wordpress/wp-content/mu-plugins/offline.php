<?php

// Keeps the site from reaching anything but a test's own servers, which are on loopback and have a port.

add_filter('pre_wp_mail', '__return_true');
add_filter('pre_http_request', function ($reply, array $args, string $url) {
    $own = in_array(parse_url($url, PHP_URL_HOST), ['127.0.0.1', 'localhost'], true) && parse_url($url, PHP_URL_PORT);
    return $own ? $reply : new WP_Error('offline', 'This site is offline.');
}, 10, 3);
foreach (['_maybe_update_core', '_maybe_update_plugins', '_maybe_update_themes'] as $check) {
    remove_action('admin_init', $check);
}
