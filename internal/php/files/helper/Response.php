<?php

declare(strict_types=1);

namespace Hookproxy;

/** The final response to an HTTP call. */
final class Response
{
    public int $status;
    /** @var array<string, string[]> Values by lower-case name. */
    public array $headers;
    public string $body;

    /** @param array<string, string[]> $headers */
    public function __construct(int $status, array $headers, string $body)
    {
        $this->status = $status;
        $this->headers = $headers;
        $this->body = $body;
    }
}
