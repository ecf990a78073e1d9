<?php

/** Prints what go() and await() give on one MySQL client. The output must not depend on the proxy. */

declare(strict_types=1);

use function Hookproxy\await;
use function Hookproxy\go;

require getenv('HELPER');
require __DIR__ . '/database.php';

$db = connect($_GET['client'], $_GET['socket']);
$show = function (Hookproxy\Call $call): void {
    try {
        echo json_encode(rows(await($call))), "\n";
    } catch (PDOException | mysqli_sql_exception $error) {
        echo 'error ', $error->errorInfo[1] ?? $error->getCode(), "\n";
    }
};
$table = $_GET['table'];
await(go($db, "CREATE TABLE $table (id INT PRIMARY KEY, name VARCHAR(20))"));
$show(go($db, "INSERT INTO $table VALUES (1, 'one'), (2, ?)", ["it's"]));

$calls = [go($db, "SELECT name FROM $table WHERE id = ?", [2]), go($db, 'SELECT nothing'), go($db, "SELECT id FROM $table WHERE id > 9")];
echo "started\n";
array_map($show, array_reverse($calls));

// A read does not see a later write, a write runs once however often it is awaited, and a later read sees it.
$before = go($db, "SELECT COUNT(*) + SLEEP(0.05) FROM $table");
$write = go($db, "INSERT INTO $table VALUES (3, 'three')");
$after = go($db, "SELECT COUNT(*) FROM $table");
array_map($show, [$after, $write, $write, $before]);

$db->query('BEGIN');
$db->query("DELETE FROM $table");
$show(go($db, "SELECT COUNT(*) FROM $table"));
$db->query('ROLLBACK');

echo json_encode(array_map('rows', await(['a' => go($db, "SELECT 'x'"), 'b' => go($db, 'SELECT ?', ['y'])], 60))), "\n";
echo 'still silent: ', json_encode(@$db->query('SELECT nothing'));
