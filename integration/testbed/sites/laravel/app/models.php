<?php

namespace App;

use Illuminate\Database\Eloquent\Model;
use Illuminate\Database\Eloquent\Relations;

// Without timestamps, two runs give the same pages.
abstract class Record extends Model
{
    public $timestamps = false;
    protected $guarded = [];
}

class Author extends Record
{
}

class Tag extends Record
{
}

class Comment extends Record
{
}

class Post extends Record
{
    protected $casts = ['meta' => 'array'];

    public function author(): Relations\BelongsTo
    {
        return $this->belongsTo(Author::class);
    }

    public function comments(): Relations\HasMany
    {
        return $this->hasMany(Comment::class)->orderBy('id');
    }

    public function tags(): Relations\BelongsToMany
    {
        return $this->belongsToMany(Tag::class)->orderBy('tags.id');
    }
}
