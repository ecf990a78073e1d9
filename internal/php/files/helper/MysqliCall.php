<?php

declare(strict_types=1);

namespace Hookproxy;

/**
 * A statement on mysqli. It yields a mysqli_result, or the count of affected rows if there is no result set,
 * or throws a mysqli_sql_exception, whatever the report mode.
 */
final class MysqliCall extends SqlCall
{
    private \mysqli $mysqli;

    /** @param mixed[] $parameters */
    public function __construct(\mysqli $mysqli, string $sql, array $parameters)
    {
        $this->mysqli = $mysqli;
        parent::__construct($sql, $parameters);
    }

    /**
     * @param mixed[] $parameters
     * @return \mysqli_result|int|null
     */
    protected function run(string $sql, array $parameters)
    {
        $before = (new \mysqli_driver())->report_mode;
        mysqli_report(MYSQLI_REPORT_ERROR | MYSQLI_REPORT_STRICT);
        try {
            $result = $parameters === [] ? $this->query($sql) : $this->execute($sql, array_values($parameters));
            return $result === self::PENDING ? null : $result;
        } finally {
            mysqli_report($before);
        }
    }

    /** @return \mysqli_result|int */
    private function query(string $sql)
    {
        $result = $this->mysqli->query($sql);
        return $result instanceof \mysqli_result ? $result : $this->mysqli->affected_rows;
    }

    /**
     * @param mixed[] $values
     * @return \mysqli_result|int
     */
    private function execute(string $sql, array $values)
    {
        $types = array_map(
            fn ($value): string => is_int($value) || is_bool($value) ? 'i' : (is_float($value) ? 'd' : 's'),
            $values
        );
        $statement = $this->mysqli->prepare($sql);
        $statement->bind_param(implode($types), ...$values);
        $statement->execute();
        $affected = $statement->affected_rows;
        return $affected === self::PENDING ? $affected : ($statement->get_result() ?: $affected);
    }
}
