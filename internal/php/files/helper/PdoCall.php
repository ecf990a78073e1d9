<?php

declare(strict_types=1);

namespace Hookproxy;

/** A statement on PDO. It yields an executed PDOStatement or throws a PDOException, whatever the error mode. */
final class PdoCall extends SqlCall
{
    /** MYSQL_ATTR_USE_BUFFERED_QUERY, which has no one name that every PHP version accepts without a notice. */
    private const BUFFERED = 1000;

    private \PDO $pdo;

    /** @param mixed[] $parameters */
    public function __construct(\PDO $pdo, string $sql, array $parameters)
    {
        $this->pdo = $pdo;
        parent::__construct($sql, $parameters);
    }

    /** @param mixed[] $parameters */
    protected function run(string $sql, array $parameters): ?\PDOStatement
    {
        $needed = [\PDO::ATTR_ERRMODE => \PDO::ERRMODE_EXCEPTION];
        if ($this->pdo->getAttribute(\PDO::ATTR_DRIVER_NAME) === 'mysql') {
            $needed[self::BUFFERED] = true;
        }
        $before = $this->swapAttributes($needed);
        try {
            $statement = $this->pdo->prepare($sql);
            $statement->execute($parameters);
            return $statement->rowCount() === self::PENDING ? null : $statement;
        } finally {
            $this->swapAttributes($before);
        }
    }

    /**
     * @param array<int, mixed> $attributes
     * @return array<int, mixed> Their former values.
     */
    private function swapAttributes(array $attributes): array
    {
        $before = [];
        foreach ($attributes as $name => $value) {
            $before[$name] = $this->pdo->getAttribute($name);
            $this->pdo->setAttribute($name, $value);
        }
        return $before;
    }
}
