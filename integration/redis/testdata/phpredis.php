<?php

// Prints all that phpredis can see of a round of everyday calls.

declare(strict_types=1);

foreach (['connect', 'pconnect', 'pconnect'] as $connect) {
    $redis = new Redis();
    $redis->$connect('127.0.0.1', (int) getenv('PORT'));
    $redis->auth('pw');
    $redis->select(2);
    $redis->flushDB();
    $redis->setOption(Redis::OPT_SERIALIZER, Redis::SERIALIZER_PHP);
    var_dump(
        $redis->set('k', ['a' => "\0\r\n"], ['nx', 'ex' => 100]),
        $redis->mget(['k', 'none']),
        $redis->pipeline()->incr('n')->incr('k')->get('k')->exec(),
        $redis->getLastError(),
        $redis->watch('n'),
        $redis->multi()->incr('n')->rPush('q', 'job')->exec(),
        $redis->blPop(['q'], 1),
        $redis->eval('return {KEYS[1], 2}', ['k'], 1),
        $redis->client('setname', 'page'),
        $redis->client('getname'),
        $redis->wait(0, 0),
        $redis->ping(),
    );
    unset($redis);
}
