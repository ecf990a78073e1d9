<?php

declare(strict_types=1);

namespace Hookproxy;

/** An HTTP call got no complete response. The code is curl's error number, or 0 if the proxy had dropped the result. */
final class CurlException extends \RuntimeException
{
}
