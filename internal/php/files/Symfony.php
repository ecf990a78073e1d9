<?php

namespace Hookproxy;

/**
 * Unhooks curl in a script that uses Symfony's guard against private networks. The guard checks the address that
 * curl has connected to, and would refuse the proxy's for every call.
 */
final class Symfony
{
    private const GUARD = 'Symfony\Component\HttpClient\NoPrivateNetworkHttpClient';

    /** @param string $class The one that is being loaded now. */
    public static function hook(string $class): void
    {
        self::notice($class);
        // Composer has put its loader before the hook's, which so hears only of missing classes.
        spl_autoload_register(static fn (string $class) => self::notice($class), true, true);
    }

    private static function notice(string $class): void
    {
        $guarded = $class === self::GUARD || class_exists(self::GUARD, false);
        if ($guarded && getenv('ALL_PROXY', true) === getenv('HOOKPROXY_ALL_PROXY', true)) {
            putenv('ALL_PROXY');
        }
    }
}
