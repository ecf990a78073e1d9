<?php

namespace Hookproxy;

/**
 * Sends the http and https streams of the default context through the proxy.
 *
 * A script may replace the context's headers or proxy at any time, so ours are not stored there in advance:
 * they are added when PHP reports a connection, just before it writes the request.
 */
final class Streams
{
    /** @var resource */
    private $context;
    private string $token;
    private string $proxy;
    /** The header lines that this hook has put before the script's own. */
    private string $added = '';
    /** Where the redirect that PHP is about to follow leads. */
    private ?string $redirect = null;
    private string $url = '';

    public static function hook(string $token, string $proxy, string $trustFile): void
    {
        // These run inside the script's calls, where a disabled one would be fatal.
        foreach (['stream_context_get_options', 'stream_context_set_option', 'debug_backtrace'] as $needed) {
            if (!function_exists($needed)) {
                return;
            }
        }
        $hook = new self();
        $hook->context = stream_context_get_default();
        $hook->token = $token;
        $hook->proxy = $proxy;
        $options = ['ssl' => ['cafile' => $trustFile], 'http' => ['proxy' => $proxy]];
        // Naming a file turns OpenSSL's default directory off, unless the site had done so already.
        if (!ini_get('openssl.cafile') && function_exists('openssl_get_cert_locations')) {
            $options['ssl']['capath'] = openssl_get_cert_locations()['default_cert_dir'];
        }
        stream_context_set_params($hook->context, ['notification' => $hook, 'options' => $options]);
    }

    public function __invoke(int $event, int $severity, ?string $message): void
    {
        if ($event === STREAM_NOTIFY_CONNECT) {
            $this->addHeaders();
            $this->redirect = null;
            return;
        }
        if ($event === STREAM_NOTIFY_REDIRECTED) {
            $this->redirect = $message;
        }
        $this->removeHeaders();
    }

    private function addHeaders(): void
    {
        $this->removeHeaders();
        $http = stream_context_get_options($this->context)['http'];
        if (($http['proxy'] ?? null) !== $this->proxy) {
            return;
        }
        $own = $http['header'] ?? '';
        $this->added = "Hookproxy-Script: $this->token\r\n";
        // PHP names a plain request's server only in Host, and a script's own Host may name another.
        if (preg_grep('/^\s*host:/im', array_filter((array) $own, 'is_string'))) {
            $this->added .= $this->originHeader();
        }
        $all = is_array($own) ? array_merge([rtrim($this->added)], $own) : $this->added . ltrim((string) $own);
        stream_context_set_option($this->context, 'http', 'header', $all);
    }

    private function removeHeaders(): void
    {
        if ($this->added === '') {
            return;
        }
        $all = stream_context_get_options($this->context)['http']['header'];
        if (is_array($all) && ($all[0] ?? null) === rtrim($this->added)) {
            array_shift($all);
        } elseif (is_string($all)) {
            $all = str_replace($this->added, '', $all);
        }
        stream_context_set_option($this->context, 'http', 'header', $all);
        $this->added = '';
    }

    private function originHeader(): string
    {
        if ($this->redirect === null) {
            $this->url = self::urlBeingOpened();
        } elseif (preg_match('~^https?://~i', $this->redirect)) {
            $this->url = $this->redirect;
        }
        $url = parse_url($this->url);
        return isset($url['host']) ? sprintf("Hookproxy-Origin: %s:%d\r\n", $url['host'], $url['port'] ?? 80) : '';
    }

    /** PHP does not pass the URL to a notification, but the function that opens it is on the stack. */
    private static function urlBeingOpened(): string
    {
        foreach (debug_backtrace(0, 6) as $frame) {
            foreach (($frame['class'] ?? '') === self::class ? [] : $frame['args'] ?? [] as $argument) {
                if (is_string($argument) && preg_match('~(?:^|://|=)(https?://.*)~i', $argument, $match)) {
                    return $match[1];
                }
            }
        }
        return '';
    }
}
