<?php

// Usage: php populate.php USER PASSWORD POSTS. Installs the site, and prints the URI of each post that it makes.

[, $login, $password, $posts] = $argv;
$_SERVER['HTTP_HOST'] = 'localhost';
define('WP_INSTALLING', true);
require __DIR__ . '/wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';

$author = wp_install('Test site', $login, 'admin@example.com', true, '', $password)['user_id'];
wp_set_current_user($author);
$categories = array_map('wp_create_category', ['News', 'Notes', 'Reviews']);
for ($n = 1; $n <= $posts; $n++) {
    $date = gmdate('Y-m-d H:i:s', 1600000000 + $n * 86400);
    $id = wp_insert_post([
        'post_title' => "Post number $n",
        'post_content' => str_repeat("<p>Text of post $n.</p>\n", 10),
        'post_status' => 'publish',
        'post_date' => $date,
        'post_category' => [$categories[$n % 3]],
        'tags_input' => ['tag' . $n % 5, 'topic' . $n % 7],
    ]);
    foreach (['First', 'Second'] as $i => $which) {
        wp_insert_comment([
            'comment_post_ID' => $id,
            'comment_author' => "$which reader",
            'comment_author_email' => "reader$i@example.com",
            'comment_content' => "$which comment on post $n.",
            'comment_date' => gmdate('Y-m-d H:i:s', strtotime($date) + 60 * ($i + 1)),
        ]);
    }
    echo "/?p=$id\n";
}
