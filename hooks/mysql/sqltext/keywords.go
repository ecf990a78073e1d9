package sqltext

// verbs are the first words of the statements that are understood.
var verbs = map[Kind]string{
	Select:      "select with table values",
	Show:        "show explain describe desc help checksum",
	Diagnostics: "get",
	Do:          "do signal resignal",
	Write:       "insert replace update delete load",
	DDL:         "create alter drop rename truncate",
	Account:     "grant revoke",
	Admin:       "analyze check optimize repair flush",
	Begin:       "begin start",
	End:         "commit rollback",
	Savepoint:   "savepoint release",
	UseSchema:   "use",
	Set:         "set",
	Kill:        "kill",
	Call:        "call execute",
	Session:     "lock unlock handler prepare deallocate xa",
}

// reservedWords can name neither a table nor a stored function without quotes, on any server. The list needs only
// those that a parenthesis may follow, and the common ones that can stand before a table.
const reservedWords = `
	all and as asc between binary by case char character collate cross decimal default delayed delete desc distinct
	distinctrow div double else elseif exists false float for force from group having high_priority if ignore in
	index inner insert int integer interval into is join key left like limit low_priority match mod not null numeric on or order
	outer partition primary regexp repeat replace return right rlike select set sql_big_result sql_calc_found_rows
	sql_small_result straight_join table then true union update use using values varbinary varchar when where while
	with xor`

// listEdges are the reserved words at which a list of tables starts or ends.
var listEdges = map[listEdge]string{
	opensList:  "from join straight_join into insert replace update table using",
	closesList: "select with values set where group having order limit",
}

var roles = map[role]string{
	insert:        "insert replace",
	changing:      "update delete",
	locking:       "lock share procedure",
	skipping:      "limit offset union except intersect",
	into:          "into",
	calcFoundRows: "sql_calc_found_rows",
	sequence:      "next previous nextval lastval setval",
	niladic: `current_date current_time current_timestamp localtime localtimestamp utc_date utc_time utc_timestamp
		current_user current_role`,
	unsteady: `now curdate curtime sysdate rand random_bytes uuid sys_guid sleep benchmark user session_user
		system_user encrypt des_encrypt load_file`,
	currentSchema:         "database schema",
	clockWithoutArguments: "unix_timestamp",
	effect: `uuid_short is_free_lock is_used_lock master_pos_wait source_pos_wait master_gtid_wait
		wait_for_executed_gtid_set ps_current_thread_id ps_thread_id`,
	own:                "last_insert_id found_rows row_count connection_id",
	getLock:            "get_lock",
	releaseLock:        "release_lock",
	releaseAllLocks:    "release_all_locks",
	systemSchema:       "information_schema performance_schema sys mysql",
	sessionTable:       "processlist session_variables system_variables session_status profiling optimizer_trace",
	lexerSetting:       "sql_mode names charset character char character_set_client",
	transactionSetting: "transaction_isolation transaction_read_only tx_isolation tx_read_only",
}

// uses lists functions and system tables by what they show.
var uses = map[Use]string{
	UsesInsertID:     "last_insert_id",
	UsesFoundRows:    "found_rows",
	UsesRowCount:     "row_count",
	UsesConnectionID: "connection_id is_used_lock ps_current_thread_id ps_thread_id processlist",
	UsesHistory:      "session_status profiling optimizer_trace",
	usesVariables:    "session_variables system_variables",
}

// ownVariables are the system variables that change with no SET.
var ownVariables = []struct {
	name string
	use  Use
}{
	{"last_insert_id", UsesInsertID},
	{"identity", UsesInsertID},
	{"warning_count", UsesWarnings},
	{"error_count", UsesWarnings},
	{"pseudo_thread_id", UsesConnectionID},
	{"last_gtid", UsesHistory},
}

// steadyVariables are those that drivers read on connect, and that only the session's own SET changes.
const steadyVariables = `
	sql_mode version version_comment max_allowed_packet autocommit time_zone lower_case_table_names
	auto_increment_increment character_set_client character_set_connection character_set_results
	collation_connection transaction_isolation tx_isolation`
