package sqltext

// functions lists the built-in functions: names for which no stored function can be called without its schema.
// A name that is missing here only pins.
var functions = map[family]string{
	everywhere: `
	abs acos adddate addtime aes_decrypt aes_encrypt any ascii asin atan atan2 avg benchmark bin bit_and bit_count
	bit_length bit_or bit_xor cast ceil ceiling char_length character_length charset coalesce coercibility
	collation compress concat concat_ws connection_id conv convert convert_tz cos cot count crc32 curdate
	current_date current_time current_timestamp current_user curtime database date date_add date_format date_sub
	datediff day dayname dayofmonth dayofweek dayofyear degrees elt exp export_set extract extractvalue field
	find_in_set floor format found_rows from_base64 from_days from_unixtime get_format get_lock greatest
	group_concat hex hour ifnull inet6_aton inet6_ntoa inet_aton inet_ntoa instr is_free_lock is_ipv4
	is_ipv4_compat is_ipv4_mapped is_ipv6 is_used_lock isnull json_array json_array_append json_array_insert
	json_contains json_contains_path json_depth json_extract json_insert json_keys json_length json_merge
	json_merge_patch json_merge_preserve json_object json_quote json_remove json_replace json_search json_set
	json_type json_unquote json_valid last_day last_insert_id lcase least length ln load_file localtime
	localtimestamp locate log log10 log2 lower lpad ltrim make_set makedate maketime master_pos_wait max md5
	microsecond mid min minute month monthname name_const now nullif oct octet_length ord period_add period_diff
	pi position pow power quarter quote radians rand release_lock reverse round row row_count rpad rtrim schema
	sec_to_time second session_user sha sha1 sha2 sign sin sleep some soundex space sqrt std stddev stddev_pop
	stddev_samp str_to_date strcmp subdate substr substring substring_index subtime sum sysdate system_user tan time
	time_format time_to_sec timediff timestamp timestampadd timestampdiff to_base64 to_days to_seconds trim
	truncate ucase uncompress uncompressed_length unhex unix_timestamp updatexml upper user utc_date utc_time
	utc_timestamp uuid uuid_short var_pop var_samp variance version week weekday weekofyear weight_string year
	yearweek

	mbrcontains mbrdisjoint mbrintersects mbroverlaps mbrtouches mbrwithin st_area st_asbinary st_asgeojson st_astext
	st_aswkb st_aswkt st_buffer st_centroid st_contains st_convexhull st_crosses st_difference st_dimension
	st_disjoint st_distance st_endpoint st_envelope st_equals st_geometryfromtext st_geometrytype
	st_geomfromgeojson st_geomfromtext st_geomfromwkb st_intersection st_intersects st_isempty st_length
	st_linefromtext st_numpoints st_overlaps st_pointfromtext st_pointn st_polyfromtext st_polygonfromtext st_srid
	st_startpoint st_touches st_union st_within st_x st_y`,

	mysql | mariadb: `
	cume_dist current_role dense_rank except first_value intersect json_arrayagg json_objectagg json_overlaps
	json_pretty json_value lag last_value lead nth_value ntile over percent_rank random_bytes rank regexp_instr
	regexp_replace regexp_substr release_all_locks row_number st_distance_sphere`,

	mysql: `
	any_value bin_to_uuid format_bytes format_pico_time grouping is_uuid json_schema_valid json_storage_free
	json_storage_size json_table lateral linestring multilinestring multipoint multipolygon of point polygon
	ps_current_thread_id ps_thread_id regexp_like source_pos_wait st_isvalid st_latitude st_longitude st_transform
	statement_digest statement_digest_text uuid_to_bin wait_for_executed_gtid_set`,

	mariadb: `
	add_months chr column_add column_check column_create column_delete column_exists column_get column_json
	column_list crc32c decode des_decrypt des_encrypt encode encrypt json_compact json_detailed json_equals
	json_exists json_loose json_normalize json_query lastval lengthb master_gtid_wait median natural_sort_key
	nextval nvl nvl2 old_password password percentile_cont percentile_disc returning setval sformat sys_guid to_char
	value`,
}

// tightFunctions are built in only when the parenthesis touches the name.
const tightFunctions = `
	adddate bit_and bit_or bit_xor cast count cume_dist curdate curtime date_add date_sub decode dense_rank extract
	first_value group_concat json_arrayagg json_objectagg lag lead max median mid min now nth_value ntile
	percent_rank percentile_cont percentile_disc position rank session_user std stddev stddev_pop stddev_samp subdate
	substr substring sum sysdate system_user trim var_pop var_samp variance`
