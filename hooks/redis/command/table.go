package command

var moduleFamilies = map[string]bool{"JSON": true, "BF": true, "CF": true, "CMS": true, "TOPK": true, "TDIGEST": true}

// rows covers Redis 7 and Valkey 9. "a|b" is a subcommand; a row for the bare container must come before it.
var rows = []struct {
	Command
	names string
}{
	// Reads.
	{Command{Kind: Shared, Reads: true, Pure: true, OneKey: true, key: 1}, `
		get getbit getrange substr strlen type expiretime pexpiretime bitfield_ro
		hexists hget hgetall hkeys hlen hmget hstrlen hvals hexpiretime hpexpiretime lindex llen lrange
		scard sismember smembers smismember geodist geohash geopos xlen xrange xrevrange
		zcard zcount zlexcount zmscore zrange zrangebylex zrangebyscore zrank zscore
		zrevrange zrevrangebylex zrevrangebyscore zrevrank`},
	{Command{Kind: Shared, Reads: true, Pure: true, key: 1, Spread: SplitValues}, `mget`},
	{Command{Kind: Shared, Reads: true, Pure: true, key: 1, Spread: SplitSum}, `exists`},
	{Command{Kind: Shared, Reads: true, OneKey: true, key: 1}, `
		bitcount bitpos dump ttl pttl httl hpttl hrandfield srandmember zrandmember hscan sscan zscan lpos
		geosearch georadius_ro georadiusbymember_ro xpending sort_ro clusterscan`},
	{Command{Kind: Shared, Reads: true, key: 1}, `lcs sdiff sinter sunion`},
	{Command{Kind: Shared, Reads: true, key: afterCount1}, `sintercard zdiff zinter zintercard zunion`},
	{Command{Kind: Shared, Reads: true, key: afterCount2}, `eval_ro evalsha_ro fcall_ro`},
	{Command{Kind: Shared, Reads: true, OneKey: true, key: 2}, `
		memory|usage object|encoding object|freq object|idletime object|refcount xinfo|consumers xinfo|groups xinfo|stream`},
	{Command{Kind: Shared, Reads: true, Spread: AllSum}, `dbsize`},
	{Command{Kind: Shared, Reads: true, Spread: AllJoin}, `keys pubsub|shardchannels`},
	{Command{Kind: Shared, Reads: true, Spread: AllAny}, `randomkey`},
	{Command{Kind: Shared, Reads: true, Spread: AllScan}, `scan`},

	// Writes.
	{Command{Kind: Shared, OneKey: true, key: 1}, `
		append bitfield decr decrby delifeq expire expireat pexpire pexpireat persist getdel getex getset
		incr incrby incrbyfloat psetex set setbit setex setnx setrange move restore restore-asking geoadd pfadd
		hdel hincrby hincrbyfloat hmset hset hsetnx hexpire hexpireat hpexpire hpexpireat hpersist hgetdel hgetex hsetex
		linsert lpop lpush lpushx lrem lset ltrim rpop rpush rpushx sadd spop srem
		xack xadd xautoclaim xclaim xdel xsetid xtrim spublish
		zadd zincrby zpopmax zpopmin zrem zremrangebylex zremrangebyrank zremrangebyscore`},
	{Command{Kind: Shared, key: 1}, `
		copy geosearchstore georadius georadiusbymember lmove rpoplpush mset msetnx pfcount pfmerge rename renamenx
		sdiffstore sinterstore sunionstore smove sort zdiffstore zinterstore zunionstore zrangestore`},
	{Command{Kind: Shared, key: 1, Spread: SplitSum}, `del unlink touch`},
	{Command{Kind: Shared, key: 2}, `bitop`},
	{Command{Kind: Shared, OneKey: true, key: 2}, `
		xgroup|create xgroup|createconsumer xgroup|delconsumer xgroup|destroy xgroup|setid`},
	{Command{Kind: Shared, key: afterCount1}, `lmpop zmpop msetex`},
	{Command{Kind: Shared, key: afterCount2}, `eval evalsha fcall`},
	{Command{Kind: Shared, OneKey: true}, `publish swapdb`},
	{Command{Kind: Shared, Spread: AllAgree}, `script|load script|flush function|load function|delete function|flush function|restore`},

	// About the server.
	{Command{Kind: Shared, Reads: true, Spread: AllHave}, `script|exists`},
	{Command{Kind: Shared, Reads: true, OneKey: true}, `
		ping info time role lastsave lolwut command
		command|count command|docs command|getkeys command|getkeysandflags command|help command|info command|list
		acl|cat acl|genpass acl|help acl|whoami acl|dryrun acl|getuser acl|list acl|log acl|users
		client|help config|get config|help function|dump function|help function|list script|help script|show
		cluster|countkeysinslot cluster|getkeysinslot cluster|help cluster|info cluster|keyslot cluster|links
		cluster|myid cluster|myshardid cluster|nodes cluster|shards cluster|slots cluster|slot-stats
		cluster|replicas cluster|slaves cluster|count-failure-reports cluster|getslotmigrations
		commandlog|get commandlog|help commandlog|len slowlog|get slowlog|help slowlog|len
		latency|doctor latency|graph latency|help latency|histogram latency|history latency|latest
		memory|doctor memory|help memory|malloc-stats memory|stats module|help module|list object|help xgroup|help xinfo|help
		pubsub|channels pubsub|help pubsub|numpat pubsub|numsub pubsub|shardnumsub`},

	// Commands that wait, or that could close or stall the connection that runs them. SCRIPT KILL must not
	// queue behind the script that it kills. Valkey blocks the client of a synchronous flush.
	{Command{Kind: Blocking, key: 1}, `blmove blpop brpop brpoplpush bzpopmax bzpopmin`},
	{Command{Kind: Blocking, key: afterCount2}, `blmpop bzmpop`},
	{Command{Kind: Blocking, key: afterStreams}, `xread xreadgroup`},
	{Command{Kind: Wait}, `wait waitaof`},
	{Command{Kind: Slow, key: migrateKey}, `migrate`},
	{Command{Kind: Slow, key: 2}, `pfdebug`},
	{Command{Kind: Slow, Spread: AllAny}, `script|kill function|kill`},
	{Command{Kind: Slow, Spread: AllAgree}, `flushall flushdb config|set config|resetstat acl|setuser acl|deluser`},
	{Command{Kind: Slow}, `
		bgrewriteaof bgsave save shutdown failover replicaof slaveof pfselftest debug function|stats
		acl|load acl|save config|rewrite commandlog|reset slowlog|reset latency|reset memory|purge
		client|kill client|list client|pause client|unpause client|unblock
		client|caching client|getredir client|trackinginfo module|load module|loadex module|unload
		cluster|addslots cluster|addslotsrange cluster|bumpepoch cluster|delslots cluster|delslotsrange
		cluster|failover cluster|flushslot cluster|flushslots cluster|forget cluster|meet cluster|replicate
		cluster|reset cluster|saveconfig cluster|set-config-epoch cluster|setslot
		cluster|migrateslots cluster|cancelslotmigrations`},

	// The connection's own state.
	{Command{Kind: Owning}, `
		client|id client|info client|no-evict client|no-touch client|capa client|import-source
		asking readonly readwrite debug|protocol`},
	{Command{Kind: Opaque}, `sync psync replconf script|debug cluster|syncslots`},
	{Command{Kind: Auth, Reads: true}, `auth`},
	{Command{Kind: Hello, Reads: true}, `hello`},
	{Command{Kind: Select, Reads: true}, `select`},
	{Command{Kind: SetName, Reads: true}, `client|setname`},
	{Command{Kind: GetName, Reads: true}, `client|getname`},
	{Command{Kind: SetInfo, Reads: true}, `client|setinfo`},
	{Command{Kind: Echo, Reads: true, OneKey: true}, `echo`},
	{Command{Kind: Reply}, `client|reply`},
	{Command{Kind: Reset}, `reset`},
	{Command{Kind: Quit}, `quit`},
	{Command{Kind: Multi}, `multi`},
	{Command{Kind: Exec}, `exec`},
	{Command{Kind: Discard}, `discard`},
	{Command{Kind: Watch, key: 1}, `watch`},
	{Command{Kind: Unwatch}, `unwatch`},
	{Command{Kind: Subscribe}, `subscribe psubscribe`},
	{Command{Kind: Subscribe, key: 1}, `ssubscribe`},
	{Command{Kind: Unsubscribe}, `unsubscribe punsubscribe sunsubscribe`},
	{Command{Kind: Tracking}, `client|tracking`},
	{Command{Kind: Monitor}, `monitor`},
}
