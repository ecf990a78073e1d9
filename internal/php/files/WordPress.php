<?php

namespace Hookproxy;

/** Makes WordPress's HTTP API, which brings its own CA bundle, trust the proxy for intercepted hosts alone. */
final class WordPress
{
    /** @param string[] $intercepted Host names, IP addresses and wildcards. */
    public static function hook(array $intercepted, string $trustFile): void
    {
        // Without curl, WordPress opens sockets of its own, which go direct.
        if (!function_exists('curl_exec')) {
            return;
        }
        // Unlike the http_request_args filter, this action runs again for each redirect.
        add_action(
            'requests-requests.before_request',
            static function (&$url, &$headers, &$data, &$method, array &$options) use ($intercepted, $trustFile): void {
                $own = $options['hookproxy_verify'] = $options['hookproxy_verify'] ?? $options['verify'] ?? true;
                $listed = self::matches($intercepted, (string) $url);
                $options['verify'] = $listed && $own !== false ? $trustFile : $own;
                // The proxy also intercepts by the address that a name resolves to, which cannot be known here.
                self::allowInterception($listed);
            },
            PHP_INT_MAX,
            5
        );
        add_action('requests-curl.after_send', static fn () => self::allowInterception(true));
    }

    /** curl reads the variable for each transfer, and its password tells the proxy whether to open HTTPS. */
    private static function allowInterception(bool $allowed): void
    {
        $open = (string) getenv('HOOKPROXY_ALL_PROXY', true);
        $closed = str_replace(':x@', ':tunnel@', $open);
        if (in_array(getenv('ALL_PROXY', true), [$open, $closed], true)) {
            putenv('ALL_PROXY=' . ($allowed ? $open : $closed));
        }
    }

    /** @param string[] $patterns */
    private static function matches(array $patterns, string $url): bool
    {
        $host = trim((string) parse_url($url, PHP_URL_HOST), '[].');
        foreach ($patterns as $pattern) {
            if (preg_match('/^' . str_replace('\*', '.*', preg_quote(trim($pattern, '[].'), '/')) . '$/i', $host)) {
                return true;
            }
        }
        return false;
    }
}
