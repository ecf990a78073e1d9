<?php

declare(strict_types=1);

namespace Hookproxy;

/** Starts and claims a statement by comments, which a server ignores. */
abstract class SqlCall extends Call
{
    /** The count of affected rows by which the proxy says that a statement is still running. */
    protected const PENDING = 9007199254740992;

    private string $id;
    private string $sql;
    /** @var mixed[] */
    private array $parameters;

    /** @param mixed[] $parameters */
    protected function __construct(string $sql, array $parameters)
    {
        $this->sql = $sql;
        $this->parameters = $parameters;
        parent::__construct();
    }

    /** @return mixed */
    protected function start(string $id)
    {
        $this->id = $id;
        return $this->run("/* hookproxy start $id */ $this->sql", $this->parameters);
    }

    /** @return mixed */
    protected function claim(?int $milliseconds)
    {
        $wait = $milliseconds === null ? '' : " wait $milliseconds";
        return $this->run("/* hookproxy claim $this->id$wait */ $this->sql", $this->parameters);
    }

    /**
     * Runs one statement and reads its whole result, so that the connection is free for the next.
     *
     * @param mixed[] $parameters
     * @return mixed Null if the reply is PENDING.
     */
    abstract protected function run(string $sql, array $parameters);
}
