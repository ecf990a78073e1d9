<?php

// Plays the case in the request's body, and answers with what its clients saw.

namespace Runner;

spl_autoload_register(fn ($class) => require __DIR__ . '/' . substr($class, strlen('Runner\\')) . '.php');

/** Spells a value on one line, with its types. Long strings and lists are cut to a digest. */
function show($value)
{
    if (is_string($value)) {
        return strlen($value) > 400 ? strlen($value) . ' bytes ' . hash('xxh128', $value) : '"' . addcslashes($value, "\0..\37\177..\377") . '"';
    }
    if (!is_array($value) && !is_object($value)) {
        return var_export($value, true);
    }
    $parts = [];
    foreach ($value as $key => $item) {
        $parts[] = (is_int($key) ? '' : "$key=") . show($item);
    }
    return count($parts) > 1000 ? show(implode($parts)) : '[' . implode(' ', $parts) . ']';
}

$play = new Play(json_decode(file_get_contents('php://input'), true));
$play->run();
echo json_encode(['transcript' => $play->transcript, 'surprises' => $play->surprises], JSON_INVALID_UTF8_SUBSTITUTE);
