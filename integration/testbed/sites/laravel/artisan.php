<?php

use Symfony\Component\Console;

$app = require __DIR__ . '/bootstrap/app.php';
exit($app->make(Illuminate\Contracts\Console\Kernel::class)
    ->handle(new Console\Input\ArgvInput(), new Console\Output\ConsoleOutput()));
