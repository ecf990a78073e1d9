<?php

declare(strict_types=1);

namespace Hookproxy;

/** An HTTP request. It works on a copy of the script's handle, and yields a Response or throws a CurlException. */
final class CurlCall extends Call
{
    /** @var \CurlHandle|resource */
    private $curl;
    /** @var string[] */
    private array $headers;
    private string $ticket = '';

    /**
     * @param \CurlHandle|resource $curl
     * @param string[] $headers
     */
    public function __construct($curl, array $headers)
    {
        $this->curl = curl_copy_handle($curl);
        $this->headers = array_values($headers);
        parent::__construct();
    }

    protected function start(string $id): ?Response
    {
        return $this->send(["Hookproxy-Start: $id"]);
    }

    protected function claim(?int $milliseconds): ?Response
    {
        // Only the hop that is pending is asked for again, and a file that was uploaded has been read to its end.
        curl_setopt($this->curl, CURLOPT_URL, curl_getinfo($this->curl, CURLINFO_EFFECTIVE_URL));
        curl_setopt($this->curl, CURLOPT_INFILESIZE, 0);
        $wait = $milliseconds === null ? [] : ["Hookproxy-Wait: $milliseconds"];
        return $this->send(["Hookproxy-Claim: $this->ticket", ...$wait]);
    }

    /** @param string[] $control */
    private function send(array $control): ?Response
    {
        $headers = [];
        curl_setopt_array($this->curl, [
            CURLOPT_HTTPHEADER => [...$this->headers, ...$control],
            CURLOPT_RETURNTRANSFER => true,
            CURLOPT_HEADER => false,
            CURLOPT_HEADERFUNCTION => static function ($curl, string $line) use (&$headers): int {
                $field = explode(':', $line, 2);
                if (strncmp($line, 'HTTP/', 5) === 0) {
                    $headers = [];
                } elseif (count($field) === 2) {
                    $headers[strtolower($field[0])][] = trim($field[1]);
                }
                return strlen($line);
            },
        ]);
        $body = curl_exec($this->curl);
        if ($body === false) {
            throw new CurlException(curl_error($this->curl), curl_errno($this->curl));
        }
        $status = curl_getinfo($this->curl, CURLINFO_RESPONSE_CODE);
        if ($status === 202 && isset($headers['hookproxy-pending'])) {
            $this->ticket = $headers['hookproxy-pending'][0];
            return null;
        }
        if (isset($headers['hookproxy-error'])) {
            throw new CurlException($headers['hookproxy-error'][0]);
        }
        return new Response($status, $headers, (string) $body);
    }
}
