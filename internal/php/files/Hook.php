<?php

namespace Hookproxy;

/** Reports the script to the proxy, and hooks what the proxy's answer names. Every page runs this. */
final class Hook
{
    private const SOCKET = '{{socket}}';

    /** A proxy that is slower than this to answer is taken to be down. */
    private const PATIENCE_MICROSECONDS = 250000;

    /** @var resource|null PHP closes it after destructors and the session's write, which ends the script. */
    private static $socket;

    public static function start(): void
    {
        try {
            // A parent's hook is not this process's: it may trust other roots, and the proxy may be gone.
            $inherited = self::env('HOOKPROXY_ALL_PROXY');
            if ($inherited !== '' && $inherited === self::env('ALL_PROXY')) {
                putenv('ALL_PROXY');
                unset($_SERVER['ALL_PROXY'], $_ENV['ALL_PROXY']);
            }
            $answer = self::greet();
            if ($answer !== null) {
                self::apply(...$answer);
            }
        } catch (\Throwable $disabledFunction) {
            // What is not hooked yet goes direct.
        }
    }

    /** @return string[]|null */
    private static function greet(): ?array
    {
        $socket = stream_socket_client('unix://' . self::SOCKET, $errno, $error, self::PATIENCE_MICROSECONDS / 1e6);
        if (!$socket) {
            return null;
        }
        $cli = PHP_SAPI === 'cli';
        $caFile = ini_get('openssl.cafile');
        $fields = [
            '1',
            $cli ? '' : substr($_SERVER['REQUEST_METHOD'] ?? '', 0, 32),
            $cli ? '' : substr($_SERVER['HTTP_HOST'] ?? '', 0, 256),
            substr(($cli ? null : $_SERVER['REQUEST_URI'] ?? null) ?? $_SERVER['SCRIPT_NAME'] ?? '', 0, 2048),
            $caFile ?: ini_get('curl.cainfo'),
            $caFile ?: self::env('SSL_CERT_FILE'),
            ini_get('openssl.capath') ?: self::env('SSL_CERT_DIR'),
            self::env('CURL_CA_BUNDLE'),
        ];
        fwrite($socket, implode("\t", str_replace(["\t", "\n"], ' ', $fields)) . "\n");
        stream_set_timeout($socket, 0, self::PATIENCE_MICROSECONDS);
        $line = (string) fgets($socket);
        if (substr($line, -1) !== "\n") {
            return null;
        }
        self::$socket = $socket;
        return explode("\t", substr($line, 0, -1));
    }

    private static function apply(
        string $token,
        string $curlProxy,
        string $intercepted,
        string $trustFile,
        string $bundle,
        string $iniDir,
        string $streamsProxy,
        string $streamsTrustFile
    ): void {
        if ($curlProxy !== '' && self::hookCurl($curlProxy)) {
            if ($intercepted !== '') {
                self::prepareChildren($bundle, $iniDir);
            }
            self::awaitLibraries($intercepted, $trustFile);
        }
        if ($streamsProxy !== '') {
            include __DIR__ . '/Streams.php';
            Streams::hook($token, $streamsProxy, $streamsTrustFile);
        }
    }

    private static function hookCurl(string $proxy): bool
    {
        // Threads share one environment. Without getenv, a proxy of the site's cannot be seen.
        if ((PHP_ZTS && PHP_SAPI !== 'cli') || !function_exists('getenv') || !function_exists('putenv')) {
            return false;
        }
        if (self::env('ALL_PROXY') !== '') {
            return false;
        }
        // Naming $_ENV fills it before the change: Symfony's native client would read the variable there, and throw.
        isset($_ENV);
        // Of curl's variables this one ranks last, so any other that the site sets wins. The second marks the
        // first as ours, for a PHP child process that is hooked in its turn.
        return putenv("ALL_PROXY=$proxy") && putenv("HOOKPROXY_ALL_PROXY=$proxy");
    }

    /** Child processes inherit ALL_PROXY, and would reject the certificates of intercepted hosts. */
    private static function prepareChildren(string $bundle, string $iniDir): void
    {
        if ($bundle !== '') {
            putenv("CURL_CA_BUNDLE=$bundle");
        }
        // A PHP child runs this hook in its turn. An empty first entry stands for PHP's default directory.
        $scan = getenv('PHP_INI_SCAN_DIR', true);
        if (strpos(":$scan:", ":$iniDir:") === false) {
            putenv('PHP_INI_SCAN_DIR=' . ($scan === '' ? $iniDir : "$scan:$iniDir"));
        }
    }

    /**
     * WordPress and Symfony each probe for a missing class as they set up their HTTP clients. An autoloader sees
     * that without defining a global.
     */
    private static function awaitLibraries(string $intercepted, string $trustFile): void
    {
        spl_autoload_register(static function (string $class) use ($intercepted, $trustFile): void {
            $isWordPress = $intercepted !== '' && \defined('WPINC') && \function_exists('add_action');
            if ($isWordPress && !class_exists(WordPress::class, false)) {
                include __DIR__ . '/WordPress.php';
                WordPress::hook(explode(' ', $intercepted), $trustFile);
            }
            $isSymfony = strpos($class, 'Amp\Http\\') === 0 || strpos($class, 'Symfony\Component\HttpClient\\') === 0;
            if ($isSymfony && !class_exists(Symfony::class, false)) {
                include __DIR__ . '/Symfony.php';
                Symfony::hook($class);
            }
            // PHP 7 stops calling __autoload once any autoloader is registered.
            if (PHP_VERSION_ID < 80000 && \function_exists('__autoload') && \count(spl_autoload_functions()) === 1) {
                \__autoload($class);
            }
        });
    }

    /** Reads the process's environment, as curl and OpenSSL do, and not the request's parameters. */
    private static function env(string $name): string
    {
        return function_exists('getenv') ? (string) getenv($name, true) : '';
    }
}
