<?php

[$host, $port] = explode(':', getenv('SITE_DATABASE'), 2);

return [
    'default' => 'mysql',
    'migrations' => 'migrations',
    'connections' => [
        'mysql' => ($host === 'unix' ? ['unix_socket' => $port] : ['host' => $host, 'port' => $port]) + [
            'driver' => 'mysql',
            'database' => getenv('SITE_SCHEMA'),
            'username' => 'app',
            'password' => 'secret',
            'charset' => 'utf8mb4',
            'collation' => 'utf8mb4_unicode_ci',
            'prefix' => '',
            'strict' => true,
        ],
    ],
];
