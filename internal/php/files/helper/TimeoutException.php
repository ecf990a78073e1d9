<?php

declare(strict_types=1);

namespace Hookproxy;

/** await() ran out of time. The call runs on, and can be awaited again. */
final class TimeoutException extends \RuntimeException
{
}
