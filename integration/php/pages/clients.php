<?php

/** One request in the words of each HTTP client. Each returns what the client saw, or throws if the call failed. */

declare(strict_types=1);

/** @param string[] $lines */
function seen(int $status, array $lines, string $body): array
{
    $lines = array_map(fn (string $line): string => strtolower(trim($line)), preg_grep('/^[\w-]+:/', $lines));
    $lines = preg_grep('/^(date|connection|keep-alive|transfer-encoding):/', $lines, PREG_GREP_INVERT);
    sort($lines);
    return ['status' => $status, 'headers' => $lines, 'body' => $body];
}

/** @param array<string, string|string[]> $headers */
function lines(array $headers): array
{
    $lines = [];
    foreach ($headers as $name => $values) {
        foreach ((array) $values as $value) {
            $lines[] = "$name: $value";
        }
    }
    return $lines;
}

function viaCurl(array $call, ?callable $run = null): array
{
    $headers = [];
    $curl = curl_init($call['url']);
    curl_setopt_array($curl, ($call['body'] === '' ? [] : [CURLOPT_POSTFIELDS => $call['body']]) + [
        CURLOPT_CUSTOMREQUEST => $call['method'],
        CURLOPT_HTTPHEADER => lines($call['headers']),
        CURLOPT_RETURNTRANSFER => true,
        CURLOPT_FOLLOWLOCATION => true,
        CURLOPT_TIMEOUT => $call['timeout'],
        CURLOPT_HEADERFUNCTION => function (CurlHandle $curl, string $line) use (&$headers): int {
            $headers[] = $line;
            return strlen($line);
        },
    ]);
    $body = ($run ?? 'curl_exec')($curl);
    if ($body === false) {
        throw new RuntimeException(curl_error($curl), curl_errno($curl));
    }
    return seen(curl_getinfo($curl, CURLINFO_RESPONSE_CODE), $headers, $body);
}

function viaMulti(array $call): array
{
    return viaCurl($call, function (CurlHandle $curl): string|false {
        $multi = curl_multi_init();
        $twin = curl_copy_handle($curl);
        curl_setopt($twin, CURLOPT_HEADERFUNCTION, fn (CurlHandle $curl, string $line): int => strlen($line));
        curl_multi_add_handle($multi, $twin);
        curl_multi_add_handle($multi, $curl);
        while (curl_multi_exec($multi, $running) === CURLM_OK && $running) {
            curl_multi_select($multi, 0.05);
        }
        while (curl_multi_info_read($multi)) {
            continue;
        }
        $same = curl_multi_getcontent($twin) === curl_multi_getcontent($curl);
        return curl_errno($curl) === 0 && $same ? curl_multi_getcontent($curl) : false;
    });
}

function viaStreams(array $call): array
{
    stream_context_set_default(['http' => [
        'method' => $call['method'],
        'header' => lines($call['headers']),
        'content' => $call['body'],
        'timeout' => $call['timeout'],
        'ignore_errors' => true,
    ]]);
    $body = @file_get_contents($call['url']);
    if ($body === false) {
        throw new RuntimeException(error_get_last()['message']);
    }
    $statuses = preg_grep('~^HTTP/~', $http_response_header);
    return seen((int) substr(end($statuses), 9), $http_response_header, $body);
}

function viaGuzzle(array $call): array
{
    require_once 'GuzzleHttp/autoload.php';
    $options = ['headers' => $call['headers'], 'body' => $call['body'], 'timeout' => $call['timeout'], 'http_errors' => false];
    $response = (new GuzzleHttp\Client())->request($call['method'], $call['url'], $options);
    return seen($response->getStatusCode(), lines($response->getHeaders()), (string) $response->getBody());
}

function viaSymfony(array $call): array
{
    require_once 'Symfony/Component/HttpClient/autoload.php';
    $options = ['headers' => $call['headers'], 'body' => $call['body'], 'max_duration' => $call['timeout']];
    $response = Symfony\Component\HttpClient\HttpClient::create()->request($call['method'], $call['url'], $options);
    return seen($response->getStatusCode(), lines($response->getHeaders(false)), $response->getContent(false));
}

function viaWordPress(array $call): array
{
    $options = array_intersect_key($call, array_flip(['method', 'headers', 'body', 'timeout']));
    $options += array_filter(['sslcertificates' => $call['roots']]);
    $response = $call['method'] === 'GET' ? wp_remote_get($call['url'], $options) : wp_remote_request($call['url'], $options);
    if (is_wp_error($response)) {
        throw new RuntimeException($response->get_error_message());
    }
    return seen($response['response']['code'], lines($response['headers']->getAll()), $response['body']);
}
