<?php

declare(strict_types=1);

namespace Hookproxy;

/** A call that go() has started. Once it has a result or an error, nothing more is sent for it. */
abstract class Call
{
    /** The longest wait that is asked of the proxy, a day; a longer timeout is no timeout. */
    private const MAX_WAIT_SECONDS = 86400;

    /** @var mixed Null while the call is pending. */
    private $result;
    private ?\Exception $error = null;

    protected function __construct()
    {
        $id = bin2hex(random_bytes(16));
        $this->settle(fn () => $this->start($id));
    }

    /** Says, without waiting for the call, whether await() would return at once. */
    public function done(): bool
    {
        return $this->waitFor(0);
    }

    /** @return mixed */
    public function await(?float $timeout = null)
    {
        $unlimited = $timeout === null || $timeout > self::MAX_WAIT_SECONDS;
        if (!$this->waitFor($unlimited ? null : (int) ceil(max(0, $timeout) * 1000))) {
            throw new TimeoutException('The call is still running');
        }
        if ($this->error !== null) {
            throw $this->error;
        }
        return $this->result;
    }

    /** @return mixed The result, or null if the proxy has taken the call over. */
    abstract protected function start(string $id);

    /** @return mixed The result, or null if there is none after $milliseconds. */
    abstract protected function claim(?int $milliseconds);

    private function waitFor(?int $milliseconds): bool
    {
        if (!$this->settled()) {
            $this->settle(fn () => $this->claim($milliseconds));
        }
        return $this->settled();
    }

    private function settled(): bool
    {
        return $this->result !== null || $this->error !== null;
    }

    private function settle(callable $step): void
    {
        try {
            $this->result = $step();
        } catch (\Exception $error) {
            $this->error = $error;
        }
    }
}
