<?php

// Works a schema with Doctrine DBAL, by the driver and at the port in the environment, and prints all that it sees.

use Doctrine\DBAL\ArrayParameterType;
use Doctrine\DBAL\DriverManager;
use Doctrine\DBAL\Exception\UniqueConstraintViolationException;
use Doctrine\DBAL\Schema\Table;
use Doctrine\DBAL\TransactionIsolationLevel;

require 'Doctrine/DBAL/autoload.php';

$db = DriverManager::getConnection([
    'driver' => getenv('DRIVER'), 'host' => '127.0.0.1', 'port' => (int) getenv('PORT'),
    'user' => 'app', 'password' => 'secret', 'dbname' => 'app_doctrine', 'charset' => 'utf8mb4',
]);
echo get_class($db->getDatabasePlatform()), ' ', $db->getDatabase(), "\n";

$schema = $db->createSchemaManager();
$table = new Table('users');
$table->addColumn('id', 'integer', ['autoincrement' => true]);
$table->addColumn('name', 'string', ['length' => 20]);
$table->addColumn('tags', 'json', ['notnull' => false]);
$table->setPrimaryKey(['id'])->addUniqueIndex(['name']);
$schema->createTable($table);

$db->insert('users', ['name' => 'Zoë', 'tags' => ['a' => 1]], ['tags' => 'json']);
echo 'id ', $db->lastInsertId(), "\n";
$db->setTransactionIsolation(TransactionIsolationLevel::READ_COMMITTED);
$db->setNestTransactionsWithSavepoints(true);
$db->transactional(function ($db) {
    $db->insert('users', ['name' => 'kept']);
    try {
        $db->transactional(fn ($db) => [$db->insert('users', ['name' => 'undone']), $db->insert('users', ['name' => 'kept'])]);
    } catch (UniqueConstraintViolationException $e) {
        echo $e->getMessage(), "\n";
    }
});

$read = fn () => $db->fetchAllAssociative('SELECT * FROM users WHERE id IN (?)', [[1, 2, 3]], [ArrayParameterType::INTEGER]);
var_dump($read());
$before = $schema->introspectTable('users');
$after = clone $before;
$after->addColumn('photo', 'blob', ['notnull' => false]);
$schema->alterTable($schema->createComparator()->compareTables($before, $after));
var_dump($db->update('users', ['photo' => "\0\xff"], ['id' => 2], ['photo' => 'blob']), $read());
print_r($db->getDatabasePlatform()->getCreateTableSQL($schema->introspectTable('users')));
$schema->dropTable('users');
echo "done\n";
