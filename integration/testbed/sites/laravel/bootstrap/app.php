<?php

use Illuminate\Contracts;
use Illuminate\Foundation;

require_once 'Illuminate/autoload.php';
require_once __DIR__ . '/../app/models.php';

$app = new Foundation\Application(dirname(__DIR__));
$app->singleton(Contracts\Http\Kernel::class, Foundation\Http\Kernel::class);
$app->singleton(Contracts\Console\Kernel::class, Foundation\Console\Kernel::class);
$app->singleton(Contracts\Debug\ExceptionHandler::class, Foundation\Exceptions\Handler::class);
$app->booted(fn () => require __DIR__ . '/../app/routes.php');

return $app;
