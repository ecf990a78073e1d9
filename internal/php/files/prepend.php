<?php

/**
 * hookproxy's auto_prepend_file. The proxy writes it; changes here are lost.
 *
 * This file keeps to the syntax of PHP 5.3, so that a site too old for the hook still runs its own prepend.
 */

// phpcs:disable PSR1.Files.SideEffects

namespace Hookproxy;

if (!function_exists('Hookproxy\sitePrepend')) {
    /**
     * Returns the auto_prepend_file that this one hides, or '' if there is none.
     *
     * @return string
     */
    function sitePrepend()
    {
        static $file;
        if ($file === null) {
            $file = PHP_SAPI === 'cli' ? null : userIniPrepend();
            if ($file === null && isset($_SERVER['HOOKPROXY_SITE_PREPEND'])) {
                $file = $_SERVER['HOOKPROXY_SITE_PREPEND'];
            }
            if ($file === null) {
                $file = function_exists('get_cfg_var') ? (string) get_cfg_var('auto_prepend_file') : '';
                // Under "hookproxy exec" this file is the configured one, and the site's is kept under another name.
                if ($file !== '' && get_cfg_var('hookproxy.site_prepend') !== false) {
                    $file = get_cfg_var('hookproxy.site_prepend');
                }
            }
        }
        return $file;
    }

    /**
     * Looks where PHP does: from the script's directory up to the document root, the deepest setting winning.
     *
     * @return string|null
     */
    function userIniPrepend()
    {
        $name = function_exists('ini_get') ? ini_get('user_ini.filename') : '.user.ini';
        if (!$name || !isset($_SERVER['SCRIPT_FILENAME'], $_SERVER['DOCUMENT_ROOT'])) {
            return null;
        }
        $root = rtrim($_SERVER['DOCUMENT_ROOT'], '/') . '/';
        $dir = $_SERVER['SCRIPT_FILENAME'];
        do {
            $dir = dirname($dir);
            $text = is_file("$dir/$name") ? (string) file_get_contents("$dir/$name") : '';
            // Only this line is parsed, since PHP keeps what precedes a syntax error and parse_ini_string does not.
            if ($text !== '' && preg_match_all('/^(?:\xEF\xBB\xBF)?[ \t]*auto_prepend_file[ \t]*=(.*)/m', $text, $m)) {
                $value = end($m[1]);
                $ini = function_exists('parse_ini_string') ? parse_ini_string("file=$value\n") : false;
                return $ini ? $ini['file'] : trim($value, " \t\r\"'");
            }
        } while (strlen($dir) >= strlen($root) && strpos($dir, $root) === 0 && $dir !== '/');
        return null;
    }

    // Unlike "@" alone, a handler leaves error_get_last() as the script would have found it.
    if (function_exists('set_error_handler')) {
        set_error_handler(function () {
            return true;
        });
    }
    if (PHP_VERSION_ID >= 70400 && (@include __DIR__ . '/Hook.php')) {
        @Hook::start();
    }
    @sitePrepend();
    if (function_exists('set_error_handler')) {
        restore_error_handler();
    }

    if (sitePrepend() !== '') {
        require sitePrepend();
    }
}
